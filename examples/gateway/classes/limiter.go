package classes

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/examples/gateway/filter"
)

// A RateLimiter refuses requests beyond a rate, over all the routes that use it.
type RateLimiter struct {
	filter.Filter
	Rate    kin.Var[int64]  `kin:"rate,required" range:"0.." doc:"requests a second; 0 refuses all"`
	Burst   kin.Var[uint32] `kin:"burst" doc:"how many may come at once; 0 means one second's worth"`
	Refused kin.Counter     `kin:"refused" doc:"how many requests it has refused"`
	bucket  bucket
}

func init() {
	kin.Define("rate-limiter", func(c *kin.Def[RateLimiter]) {
		c.Doc("answers 429 to requests beyond a rate")
		c.UserCreatable()
		kin.Implement(c, filter.OnRequest, (*RateLimiter).admit)
	})
}

func (l *RateLimiter) admit(context.Context, filter.Request) (filter.Verdict, error) {
	wait, ok := time.Second, false
	if rate := float64(l.Rate.Get()); rate > 0 {
		wait, ok = l.bucket.take(time.Now(), rate, cmp.Or(float64(l.Burst.Get()), rate))
	}
	if ok {
		return filter.Verdict{}, nil
	}
	l.Refused.Add(1)
	return filter.Verdict{
		Status: http.StatusTooManyRequests,
		Header: http.Header{"Retry-After": {strconv.Itoa(int(math.Ceil(wait.Seconds())))}},
		Body:   "Too Many Requests\n",
	}, nil
}
