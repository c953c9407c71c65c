package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kin/kin/source"
)

func (p *program) newFleetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fleet URL",
		Short: "List the hosts that follow a URL, with their revisions and errors",
		Long: `List the live hosts that follow a URL: the revision that each runs, a digest of its
texts, and why it did not apply a later one. --json gives each error in full.`,
		Example: "  kin fleet etcd://127.0.0.1:2379/apps/gateway",
		Args:    arguments("URL"),
		Hidden:  len(p.sources) == 0,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := p.openSource(args[0], source.Options{Noticef: func(format string, args ...any) {
			fmt.Fprintln(cmd.ErrOrStderr(), escapeLines(fmt.Sprintf(format, args...)))
		}})
		if err != nil {
			return err
		}
		defer s.Close()
		fleet, ok := s.(source.Fleet)
		if !ok {
			return &exitError{exitUnsupported, fmt.Errorf("%s keeps no list of hosts", args[0])}
		}
		hosts, err := fleet.Hosts(cmd.Context())
		switch {
		case err != nil:
			return &exitError{exitUnreachable, err}
		case *asJSON:
			return printJSON(cmd.OutOrStdout(), hosts)
		}
		page := newPage(cmd)
		page.hosts(hosts)
		return page.Flush()
	}
	return cmd
}

func (p *page) hosts(hosts []source.Host) {
	if len(hosts) == 0 {
		p.line(span{faint, "no host follows it"})
		return
	}
	rows := [][]span{{{faint, "HOST"}, {faint, "REVISION"}, {faint, "DIGEST"}, {faint, "SINCE"}, {faint, "ERROR"}}}
	for _, h := range hosts {
		problem, _, more := strings.Cut(h.Error, "\n")
		if h.Refused != 0 {
			problem = fmt.Sprintf("revision %d: %s", h.Refused, problem)
		}
		if more {
			problem += " ..."
		}
		since := h.Time.UTC().Format(time.RFC3339)
		rows = append(rows, []span{{plain, h.Name}, {plain, fmt.Sprint(h.Revision)}, {plain, h.Digest}, {plain, since}, {red, problem}})
	}
	p.table("", rows)
}
