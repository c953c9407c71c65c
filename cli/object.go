package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/internal/qomtext"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// joinPairs appends KEY=VALUE arguments to the first, as one key=value text.
func joinPairs(args []string) string {
	text := args[0]
	for _, pair := range args[1:] {
		text += "," + strings.ReplaceAll(pair, ",", ",,")
	}
	return text
}

func atLeast(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		return arguments(names...)(cmd, args[:min(len(args), len(names))])
	}
}

func newAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add SPEC [PROP=VALUE]...",
		Short: "Create an object or plug in a device",
		Long: `Create an object, and print its path.

SPEC is CLASS,id=ID,PROP=VALUE,... as QEMU's -object takes it, where a comma in
a value is doubled, or the same in JSON. Properties may also follow as separate
arguments, in which a comma is just a comma.

A device goes under /machine/peripheral, and any other object under /objects.`,
		Example: `  kin add logfile,id=log,path=app.log
  kin add uart id=serial1 bus=/objects/board/bus
  kin add '{"qom-type": "logfile", "id": "log", "path": "app.log"}'`,
		Args:              atLeast("SPEC"),
		ValidArgsFunction: completeSpec,
	}
	asJSON := jsonFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if strings.HasPrefix(args[0], "{") && len(args) > 1 {
			return usageErrorf("no argument may follow a SPEC in JSON")
		}
		path, err := r.add(ctx, joinPairs(args))
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), qmp.PathArgs{Path: path})
		}
		return printValue(cmd.OutOrStdout(), visit.Node{Kind: visit.NodeString, Text: path}, false)
	})
}

// A spec is the parsed argument of add.
type spec struct {
	class   string
	device  bool
	members []visit.Member // without the class
}

// take removes a member and returns its text, or nil.
func (s *spec) take(name string) *string {
	i := slices.IndexFunc(s.members, func(m visit.Member) bool { return m.Name == name })
	if i < 0 {
		return nil
	}
	text := s.members[i].Value.Text
	s.members = slices.Delete(s.members, i, i+1)
	return &text
}

func (r *remote) parseSpec(ctx context.Context, text string) (*spec, error) {
	n, err := visit.ParseKeyValue(text, "qom-type")
	first, _, _ := strings.Cut(text, ",")
	implied := !strings.Contains(first, "=")
	if strings.HasPrefix(text, "{") {
		n, err = jsonvisit.Parse([]byte(text))
		implied = false
	}
	if err != nil {
		return nil, err
	}
	s := &spec{members: n.Members}
	class := s.take("qom-type")
	if s.device = class == nil; s.device {
		class = s.take("driver")
	}
	if class == nil {
		return nil, usageErrorf("SPEC names no class: begin with one, or give qom-type or driver")
	}
	if s.class = *class; implied {
		devices, err := ask(ctx, r, qmp.QOMListTypes, qmp.ListTypesArgs{Implements: new("device")})
		if err != nil {
			return nil, err
		}
		s.device = slices.ContainsFunc(devices, func(t qmp.TypeInfo) bool { return t.Name == s.class })
	}
	return s, nil
}

func (r *remote) add(ctx context.Context, text string) (path string, err error) {
	s, err := r.parseSpec(ctx, text)
	if err != nil {
		return "", err
	}
	doing := "realizing the " + s.class
	if r.isKin() {
		added, err := askSlow(ctx, r, doing, qmp.AddText, qmp.AddTextArgs{Spec: text, Device: s.device})
		return added.Path, err
	}
	id := s.take("id")
	if id == nil {
		return "", usageErrorf("SPEC has no id") // QEMU would not tell where it put a device
	}
	var bus *string
	if s.device {
		bus = s.take("bus")
	}
	if err := r.typeMembers(ctx, s); err != nil {
		return "", err
	}
	rest := qmp.Rest{Members: s.members}
	if s.device {
		_, err = askSlow(ctx, r, doing, qmp.DeviceAdd, qmp.DeviceAddArgs{Driver: s.class, ID: id, Bus: bus, Rest: rest})
		return qom.JoinPath(devicesPath, *id), err
	}
	_, err = askSlow(ctx, r, doing, qmp.ObjectAdd, qmp.ObjectAddArgs{Type: s.class, ID: *id, Rest: rest})
	return qom.JoinPath(objectsPath, *id), err
}

// typeMembers converts key=value text by the labels of the class's properties.
func (r *remote) typeMembers(ctx context.Context, s *spec) error {
	types, err := r.conn().Types(ctx)
	if err != nil {
		return err
	}
	if _, err := types.Find(s.class); err != nil {
		return err
	}
	if v := r.Version().QEMU; s.device && (v.Major < 9 || v.Major == 9 && v.Minor < 2) {
		return nil // its device_add parses strings itself
	}
	var list []qmp.PropertyInfo
	if s.device { // QEMU sees to it that devices, unlike other objects, survive this
		list, err = ask(ctx, r, qmp.QOMListProperties, qmp.TypeArgs{Typename: s.class})
	} else {
		list, err = r.creationOptions(ctx, s.class)
	}
	if err != nil {
		return err
	}
	labels := map[string]string{}
	for _, p := range list {
		labels[p.Name] = p.Type
	}
	if s.device && labels["addr"] == "int32" {
		labels["addr"] = "str" // a PCI address is hexadecimal, as in 1f.0
	}
	for i, m := range s.members {
		if s.members[i].Value, err = qomtext.Convert(labels[m.Name], m.Value); err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
	}
	return nil
}

func newDelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "del {ID | PATH}",
		Short: "Delete an object or unplug a device",
		Long: `Delete an object of /objects, or unplug a device, by its id or canonical path.
A partial path is not accepted, since it could lead through a link.`,
		Example: `  kin del log
  kin del /machine/peripheral/serial1`,
		Args:              arguments("ID or PATH"),
		ValidArgsFunction: completeArguments(completeDeletable),
	}
	asJSON := jsonFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		path, err := r.deletable(ctx, args[0])
		if err != nil {
			return err
		}
		if id, ok := strings.CutPrefix(path, objectsPath+"/"); ok && !strings.Contains(id, "/") {
			_, err = askSlow(ctx, r, "deleting "+path, qmp.ObjectDel, qmp.IDArgs{ID: id})
		} else if err = r.unplug(ctx, path); ok && qom.IsRefusal(err) {
			err = fmt.Errorf("%w (it is part of %s)", err, qom.JoinPath(objectsPath, id[:strings.IndexByte(id, '/')]))
		}
		if err != nil || !*asJSON {
			return err
		}
		return printJSON(cmd.OutOrStdout(), qmp.PathArgs{Path: path})
	})
}

// deletable returns the canonical path that an argument of del means.
func (r *remote) deletable(ctx context.Context, arg string) (string, error) {
	if strings.Contains(arg, "/") {
		path, err := r.source().Canonical(ctx, arg)
		if err == nil && path != strings.TrimSuffix(arg, "/") {
			err = fmt.Errorf("%s leads to %s: to delete that, give its canonical path", arg, path)
		}
		return path, err
	}
	var found []string
	for _, container := range []string{objectsPath, devicesPath} {
		child, err := ask(ctx, r, qmp.QOMGet, qmp.PropertyArgs{Path: container, Property: arg})
		if err != nil && !qom.IsRefusal(err) {
			return "", err
		}
		if child.Text == qom.JoinPath(container, arg) {
			found = append(found, child.Text)
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("no object or device has the id %q%s", arg, hint(arg, completeDeletable(ctx, r, nil, "")))
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("%q is both %s and %s: give the path", arg, found[0], found[1])
}

// unplug returns once the device has gone, which may be up to the guest.
func (r *remote) unplug(ctx context.Context, path string) error {
	events := r.Subscribe(qmp.DeviceDeleted.Name())
	defer events.Close()
	if _, err := askSlow(ctx, r, "unplugging "+path, qmp.DeviceDel, qmp.IDArgs{ID: path}); err != nil {
		return err
	}
	if r.isKin() { // which as a rule has removed it by now
		if _, err := ask(ctx, r, qmp.QOMList, qmp.PathArgs{Path: path}); errors.Is(err, qmp.DeviceNotFound) {
			return nil
		}
	}
	defer progress(r.cmd.ErrOrStderr(), "waiting for the guest to release "+path)()
	ctx, cancel := r.patience(ctx)
	defer cancel()
	for {
		notice, err := events.Next(ctx)
		if late, ok := errors.AsType[timeoutError](context.Cause(ctx)); ok {
			return &exitError{exitUnreachable, fmt.Errorf("%w: the guest was asked to release %s, and has not yet", late, path)}
		}
		if deleted, _ := qmp.DeviceDeleted.Decode(notice); err != nil || deleted.Path == path {
			return err
		}
	}
}

func newCallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call {PATH | CLASS} METHOD [INPUT]...",
		Short: "Call a remote method",
		Long: `Call a method that the object's class marks remote, and print its result.

INPUT is read as set reads a value. The members of a struct may be separate
NAME=VALUE arguments. describe lists an object's methods.

The name of a class calls a class method, unless it is also the path of an object
that has such a method. With --class it always does.`,
		Example: `  kin call board reset
  kin call cache resize size=2M keep=on
  kin call cache resize '{"size": 2097152}' --json`,
		Args:              atLeast("PATH", "METHOD"),
		ValidArgsFunction: completeArguments(completePath, completeMethod),
	}
	asJSON := jsonFlag(cmd)
	class := cmd.Flags().Bool("class", false, "call a class method, even if an object has the class's name")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		call, input := qmp.CallArgs{Path: args[0], Method: args[1], Class: *class || r.meansClassMethod(ctx, args)}, args[2:]
		if len(input) > 1 {
			if slices.ContainsFunc(input, func(s string) bool { return !strings.Contains(s, "=") }) {
				return usageErrorf("several INPUT arguments must each be NAME=VALUE: quote a value that has spaces")
			}
			input[0] = strings.ReplaceAll(input[0], ",", ",,")
		}
		if len(input) > 0 {
			call.Text = new(joinPairs(input))
		}
		result, err := askSlow(ctx, r, "calling "+call.Method, qmp.CallMethod, call)
		if void := result.Kind == visit.NodeMap && len(result.Members) == 0; err != nil || void && !*asJSON {
			return err
		}
		return printValue(cmd.OutOrStdout(), result, *asJSON)
	})
}

// meansClassMethod reports whether the arguments of call name a class method,
// and no method of an object. The call itself reports what goes wrong.
func (r *remote) meansClassMethod(ctx context.Context, args []string) bool {
	if strings.Contains(args[0], "/") {
		return false
	}
	named := func(m qmp.Method) bool { return m.Name == args[1] }
	class, _ := ask(ctx, r, qmp.DescribeClass, qmp.TypeArgs{Typename: args[0]})
	if !slices.ContainsFunc(class.ClassMethods, named) {
		return false
	}
	o, err := ask(ctx, r, qmp.DescribeObject, qmp.PathArgs{Path: args[0]})
	return errors.Is(err, qmp.DeviceNotFound) || err == nil && !slices.ContainsFunc(o.Methods, named)
}
