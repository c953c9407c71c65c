package doctest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestMappingPage checks that docs/mapping.md names only what exists.
func TestMappingPage(t *testing.T) {
	t.Chdir("../..")
	data, err := os.ReadFile("docs/mapping.md")
	if err != nil {
		t.Fatal(err)
	}
	page := string(data)
	examples := regexp.MustCompile(`(?m)^\[\w+\]: \.\./(\S+) "(\w+)"`).FindAllStringSubmatch(page, -1)
	for _, link := range examples {
		if source, err := os.ReadFile(link[1]); err != nil || !strings.Contains(string(source), "func "+link[2]+"(") {
			t.Errorf("%s has no %s", link[1], link[2])
		}
	}

	declared := declaredNames(t, ".", "device", "inspect", "objctype", "visit")
	rows := regexp.MustCompile(`(?m)^\| .+ \| (.+) \| \[.+ \|`).FindAllStringSubmatch(page, -1)
	for _, row := range rows {
		for _, name := range regexp.MustCompile("`((?:[a-z]+\\.)?[A-Z][\\w.]*)`").FindAllStringSubmatch(row[1], -1) {
			if !declared[name[1]] {
				t.Errorf("%s is not declared", name[1])
			}
		}
	}
	if len(examples) == 0 || len(rows) == 0 {
		t.Error("the page has changed its form")
	}
}

// declaredNames returns the functions, methods, types, constants and fields of packages.
// Those outside the root have their package's name before them.
func declaredNames(t *testing.T, dirs ...string) map[string]bool {
	names := make(map[string]bool)
	for _, dir := range dirs {
		prefix := strings.TrimPrefix(dir+".", "..")
		files, _ := filepath.Glob(filepath.Join(dir, "*.go"))
		for _, name := range files {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				switch node := node.(type) {
				case *ast.TypeSpec:
					names[prefix+node.Name.Name] = true
				case *ast.ValueSpec:
					for _, value := range node.Names {
						names[prefix+value.Name] = true
					}
				case *ast.Field:
					for _, field := range node.Names {
						names[prefix+field.Name] = true
					}
				case *ast.FuncDecl:
					names[prefix+receiverOf(node)+node.Name.Name] = true
				}
			}
		}
	}
	return names
}

func receiverOf(f *ast.FuncDecl) string {
	if f.Recv != nil {
		for node := range ast.Preorder(f.Recv.List[0].Type) {
			if name, ok := node.(*ast.Ident); ok {
				return name.Name + "."
			}
		}
	}
	return ""
}
