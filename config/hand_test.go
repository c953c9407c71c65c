package config_test

import (
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
)

// These change a tree by hand, beside its documents.

func TestSetDuringAReplacementReachesTheSuccessor(t *testing.T) {
	for name, replace := range map[string]func(*world){
		"apply":   func(w *world) { w.push("a: {type: part, label: x}") },
		"restart": func(w *world) { w.must(w.Restart(w.Context(), w.part("a"))) },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(w *world) {
				w.apply("a: {type: part}")
				client, err := qmp.NewServer(w.root).Connect(w.Context())
				w.must(err)
				defer client.Close()
				old := w.part("a")
				time.AfterFunc(10*time.Second, w.hang("a"))
				go replace(w)
				pass(time.Second)
				_, err = qmp.SetText.Call(w.Context(), client, qmp.SetTextArgs{Path: "/objects/a", Property: "level", Text: "7"})
				w.must(err)
				pass(time.Minute)
				w.expect(w.part("a") != old, true)
				w.expect(w.part("a").Level.Get(), int8(7))
			})
		})
	}
}

func TestLinkSetByHandOutlastsTheReturnOfItsOldTarget(t *testing.T) {
	bubble(t, func(w *world) {
		objects := []string{"user: {type: part, uses: [a, b], friend: a}", "a: {type: part}", "b: {type: part}"}
		w.apply(objects...)
		user := w.part("user")
		w.must(user.Uses.Set(w.part("b")))
		w.must(kin.Remove(w.Context(), w.part("a")))
		w.push(objects...)
		w.expect(user.Uses.Get().Len(), 1)
		w.expect(user.Friend.Get(), w.part("a"))
	})
}

func TestTrialIsUndoneDespiteALinkSetByHand(t *testing.T) {
	bubble(t, func(w *world) {
		const user = "user: {type: part, peer: a}"
		w.apply(user, "a: {type: part}", "other: {type: part}")
		tried := document(w, user, "a: {type: part}", "other: {type: part}", "b: {type: part}")
		_, err := w.ApplyWith(w.Context(), tried, config.ApplyOptions{ConfirmWithin: time.Minute})
		w.must(err)
		w.must(w.part("user").Peer.Set(w.part("b")))
		w.must(w.part("user").Uses.Set(w.part("other")))
		pass(2 * time.Minute)
		w.expect(w.part("user").Peer.Get(), w.part("a"))
		w.expect(w.part("user").Uses.Get().Len(), 1)
	})
}
