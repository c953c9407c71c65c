package cli

import (
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Report everything that is wrong with a document",
		Long: `Check a document against this program's classes, without creating any object.
Each problem is a line that starts with FILE:LINE:COLUMN.` + filesHelp,
		Example: "  kin check app.yaml",
		Args:    fileArguments,
	}
	asJSON := jsonFlag(cmd)
	withModules := offlineModules(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := kin.Check(); err != nil {
			return err
		}
		defer limitMemory(checkMemory)()
		name := strings.Join(args, " ")
		doc, err := readDocument(cmd, args...)
		if err == nil {
			printHints(cmd, doc.Hints())
			err = withModules(func(loader config.ModuleLoader) error {
				plan, err := config.New(nil, config.Options{Modules: loader}).Plan(cmd.Context(), doc)
				if err == nil {
					printHints(cmd, plan.Hints)
				}
				return err
			})
		}
		problems, refused := errors.AsType[config.Problems](err)
		switch {
		case err != nil && !refused:
			return err
		case *asJSON:
			err = printJSON(cmd.OutOrStdout(), describeProblems(problems))
		case refused:
			_, err = fmt.Fprintln(cmd.ErrOrStderr(), problems)
		default:
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: ok\n", escape(name))
		}
		if err == nil && refused {
			err = fmt.Errorf("%s has %s", name, count(len(problems), "problem", "problems"))
		}
		return err
	}
	return cmd
}

// checkMemory is where check starts to collect garbage eagerly. Left alone, the
// collector would let the largest documents take twice the memory that they need.
const checkMemory = 1400 << 20

// limitMemory sets the runtime's soft limit, unless GOMEMLIMIT or the program has.
func limitMemory(limit int64) (restore func()) {
	old := debug.SetMemoryLimit(-1)
	if old == math.MaxInt64 {
		debug.SetMemoryLimit(limit)
	}
	return func() { debug.SetMemoryLimit(old) }
}

type problemJSON struct {
	File         string
	Line, Column int    `kin:",optional"`
	Path, Key    string `kin:",optional"`
	Message      string
}

func describeProblems(problems config.Problems) (list []problemJSON) {
	for _, p := range problems {
		list = append(list, problemJSON{p.File, p.Line, p.Column, p.Path, p.Key, p.Err.Error()})
	}
	return list
}

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print a JSON Schema of this program's documents, for editors",
		Example: "  kin schema > kin.schema.json",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := config.Schema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}
