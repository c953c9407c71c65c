package config_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

type Greeter struct {
	kin.Object
	Name string              `kin:"name,required"`
	Word kin.Var[string]     `kin:"word" default:"hello"`
	Out  kin.Link[io.Writer] `kin:"out"`
}

func init() {
	kin.Define("greeter", func(c *kin.Def[Greeter]) { c.UserCreatable() })
}

func Example() {
	ctx := context.Background()
	root := kin.NewRoot()
	defer kin.Close(ctx, root)
	manager := config.New(root, config.Options{})

	for _, text := range []string{
		`{kin: 1, objects: {g: {type: greeter, name: world}}}`,
		`{kin: 1, objects: {g: {type: greeter, name: world, word: hi}}}`,
		`{kin: 1, objects: {g: {type: greeter, nmae: moon}}}`,
		`{kin: 1, objects: {g: {type: greeter, name: moon}}}`,
	} {
		doc, err := config.Parse("app.yaml", []byte(text))
		if err != nil {
			log.Fatal(err)
		}
		plan, err := manager.Apply(ctx, doc)
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Print(plan)
	}
	// Output:
	// add     /objects/g (greeter)
	// update  /objects/g word: "hello" -> "hi"
	// app.yaml:1:20: /objects/g: name: a value is required
	// app.yaml:1:39: /objects/g: class "greeter" has no key "nmae" (did you mean "name"?)
	// replace /objects/g (greeter): name changed, and is not live
}

// Queue and its constructor know nothing of kin.
type Queue struct {
	ctx    context.Context
	config QueueConfig
}

type QueueConfig struct {
	Topic   string        `json:"topic_name"`
	Kind    string        `json:"type,omitempty"`
	Timeout time.Duration `json:"timeout" default:"5s"`
	Log     *log.Logger   `json:"-"`
}

func OpenQueue(ctx context.Context, c QueueConfig) (*Queue, error) { return &Queue{ctx, c}, nil }

func (q *Queue) Write(p []byte) (int, error) {
	fmt.Printf("%s %s, within %v: %s\n", q.config.Kind, q.config.Topic, q.config.Timeout, p)
	return len(p), q.ctx.Err()
}

func (q *Queue) Close() error {
	fmt.Println("closed", q.config.Topic)
	return nil
}

func init() {
	config.Adapt("adapted-queue", OpenQueue, nil)
}

func ExampleAdapt() {
	ctx := context.Background()
	root := kin.NewRoot()
	defer kin.Close(ctx, root)
	doc, err := config.Parse("app.yaml", []byte(`
kin: 1
objects:
  g:
    type: greeter
    name: world
    out: {type: adapted-queue, topic_name: news, config-type: fanout}
`))
	if err == nil {
		_, err = config.New(root, config.Options{}).Apply(ctx, doc)
	}
	if err != nil {
		log.Fatal(err)
	}
	o, _ := kin.Resolve(root, "/objects/g")
	g, _ := kin.As[*Greeter](o)
	if _, err := io.WriteString(g.Out.Get(), g.Word.Get()); err != nil {
		log.Fatal(err)
	}
	o, _ = kin.Resolve(root, "/objects/g/out")
	_, ok := kin.As[*Queue](o)
	fmt.Println(ok)
	// Output:
	// fanout news, within 5s: hello
	// true
	// closed news
}
