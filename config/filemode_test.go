package config_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

// A vault is the class of testdata/first_dump.*, which the first release wrote.
type vault struct {
	kin.Object
	Mode  fs.FileMode          `kin:"mode"`
	Extra any                  `kin:"extra"`
	Key   string               `kin:"key,secret"`
	Inner kin.Children[*vault] `kin:"inner"`
}

var _ = kin.Define("vault", func(c *kin.Def[vault]) { c.UserCreatable() })

func TestFirstDumpsKeepTheirDecimalModes(t *testing.T) {
	t.Setenv("VAULT_KEY", "k")
	for _, name := range []string{"testdata/first_dump.yaml", "testdata/first_dump.json"} {
		w := newWorld(t, config.Options{})
		dump, err := os.ReadFile(name)
		w.must(err)
		for _, text := range []string{string(dump), "\ufeff" + strings.ReplaceAll(string(dump)+"\n", "\n", "\r\n")} {
			doc, err := config.Parse(name, []byte(text))
			w.must(err)
			w = newWorld(t, config.Options{})
			plan, err := w.Apply(t.Context(), doc)
			w.must(err)
			w.expect(len(plan.Hints), 2)
			w.contains(plan.Hints, "which gives 0620; write 0400")
			w.contains(w.dump(config.JSON), `"mode": "0620"`)
			w.contains(w.dump(config.JSON), `"mode": "01777"`)
			w.checkDump()
		}
	}
}

func TestAmbiguousModeIsRefusedInWhatIsNoDump(t *testing.T) {
	const dump = "kin: 1\nobjects:\n  a:\n    type: vault\n    mode: 400\n"
	w := newWorld(t, config.Options{})
	w.applyDocument(w.parse(new(config.Parser), texts(dump)))
	for _, text := range []string{
		"# secrets\n" + dump,
		strings.Replace(dump, "400", "400 # owner only", 1),
		strings.Replace(dump, "objects", "\nobjects", 1),
		strings.ReplaceAll(dump, "  ", "    "),
		dump + "    extra: [1]\n",
		dump + "    extra: &one 1\n",
		dump + "    inner:\n    - id: b\n",
		"kin: 1\nobjects:\n  a: {type: vault, mode: 400}",
		"{\n  \"kin\": 1,\n  \"objects\": {\"a\": {\"type\": \"vault\", \"mode\": 400}}\n}",
	} {
		doc, err := config.Parse("t.yaml", []byte(text))
		w.must(err)
		_, err = w.Apply(t.Context(), doc)
		w.contains(err, "mode: the file mode 400 could be octal or decimal: write 0400")
	}
}
