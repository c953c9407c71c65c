package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
)

// A talker logs, and changes its health, on request.
type talker struct {
	kin.Object
	Said kin.Counter `kin:"said" doc:"records logged on request"`
}

func init() {
	kin.Define("talker", func(c *kin.Def[talker]) {
		c.UserCreatable()
		c.OnRealize(func(t *talker, _ context.Context) error {
			kin.Logger(t).Debug("waking")
			return nil
		})
		remote := func(name string, f func(*talker, string)) {
			m := kin.NewMethod[talker, string, kin.Void](name)
			kin.Implement(c, m, func(t *talker, _ context.Context, text string) (kin.Void, error) {
				f(t, text)
				return kin.Void{}, nil
			})
			c.Remote(m, "")
		}
		remote("say", func(t *talker, text string) {
			t.Said.Add(1)
			kin.Logger(t).Info(text)
		})
		remote("flood", func(t *talker, text string) {
			for range 2000 {
				kin.Logger(t).Info(strings.Repeat(text, 1000))
				log.Print(strings.Repeat(text, 1000)) // as a library does
			}
		})
		remote("degrade", func(t *talker, text string) { kin.Degrade(t, errors.New(text)) })
		remote("crash", func(t *talker, text string) { kin.Go(t, func(context.Context) error { panic(text) }) })
		remote("optional", func(t *talker, _ string) { kin.SetOptional(t, true) })
	})
	scriptCommands["probe"] = probeCommand
	scriptPrograms["branded"] = brandedMain
	scriptPrograms["fatal"] = func() {
		Main(Prepare(func(context.Context, *kin.Object, *qmp.Server) error {
			log.Fatal("last words")
			return nil
		}))
	}
	scriptPrograms["own-logger"] = func() {
		slog.SetDefault(slog.New(slog.NewTextHandler(os.Stdout, nil)))
		Main()
	}
}

var probeURL = regexp.MustCompile(`metrics at (http://[\d.:]+)\W`)

// "probe FILE PATH STATUS" waits until the probes that FILE announces answer with
// that status, and prints the reply.
func probeCommand(ts *testscript.TestScript, _ bool, args []string) {
	awaitFileCommand(ts, false, []string{args[0], probeURL.String()})
	url := probeURL.FindStringSubmatch(ts.ReadFile(args[0]))[1] + args[1]
	eventually(ts, args[2]+" from "+url, func() bool {
		response, err := http.Get(url)
		ts.Check(err)
		defer response.Body.Close()
		if !strings.HasPrefix(response.Status, args[2]) {
			return false
		}
		_, err = io.Copy(ts.Stdout(), response.Body)
		ts.Check(err)
		return true
	})
}

// brandedMain is a program that makes the command line its own.
func brandedMain() {
	var region string
	Main(
		Name("acme", "Ship things"), Version("1.2.3"), Hide("abi", "encoding"),
		RunFlags(func(flags *pflag.FlagSet) { flags.StringVar(&region, "region", "", "where it runs") }),
		Command(func() *cobra.Command {
			return &cobra.Command{Use: "schema", Short: "Echo", Run: func(_ *cobra.Command, args []string) { fmt.Printf("%q\n", args) }}
		}),
		Command(func() *cobra.Command {
			return Remote(&cobra.Command{Use: "revision", Short: "Print the revision"}, func(ctx context.Context, c *qmp.Client, _ []string) error {
				status, err := qmp.ConfigStatus.Call(ctx, c, qmp.Empty{})
				fmt.Println(status.Revision)
				return err
			})
		}),
		Prepare(func(_ context.Context, root *kin.Object, _ *qmp.Server) error {
			m, _ := kin.Service[*config.Manager](root)
			fmt.Println("preparing", region, "at", m.Status().Revision)
			kin.Provide(root, slog.Default().With("region", region))
			return nil
		}),
		AfterApply(func(ctx context.Context, root *kin.Object, plan *config.Plan, err error) {
			m, _ := kin.Service[*config.Manager](root)
			empty, _ := config.Parse("empty", []byte("{kin: 1, objects: {}}"))
			removal, _ := m.Plan(ctx, empty) // the turn is free
			fmt.Println("applied:", plan != nil && plan.Applied, "error:", err != nil, "objects:", len(removal.Steps))
		}),
	)
}
