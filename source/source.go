// Package source says where the documents of a host come from.
//
// [Files] is the source for files and folders. The module
// github.com/kin/kin/etcd has one for a fleet of hosts, and
// cli.Source adds it, or another, to a program.
package source

import (
	"context"
	"time"

	"github.com/kin/kin/config"
)

// A Source gives a host the revisions of its document.
// Its methods are called one at a time.
type Source interface {
	// Read returns the document as it is now. It fails if the source cannot
	// be reached; what is wrong with the document is in the revision.
	Read(context.Context) (Revision, error)

	// Next waits for a revision that differs from the last one returned, and
	// may skip some. It outlasts an outage, and fails only when ctx ends.
	Next(context.Context) (Revision, error)

	// Report tells the source what became of its revisions. It does not block.
	Report(Status)

	// Close releases what the source holds, and withdraws its report.
	Close() error
}

// A Fleet is a [Source] that many hosts follow.
type Fleet interface {
	Source

	// Hosts returns the reports of the hosts that are alive, in order of name.
	Hosts(context.Context) ([]Host, error)
}

// A Revision is the whole of a document at one moment.
type Revision struct {
	Number   int64 // as the source counts; 0 if it does not, or holds no document
	Document *config.Document
	Err      error // why there is no Document
}

// A Status is what a host has made of its source.
type Status struct {
	Revision int64  `json:"revision" doc:"the revision that it runs"`
	Digest   string `json:"digest" doc:"of that revision's texts"`
	Refused  int64  `json:"refused,omitempty" doc:"the latest revision, if it was not applied"`
	Error    string `json:"error,omitempty" doc:"why it was not"`
}

// A Host is one member of a [Fleet].
type Host struct {
	Name string `json:"name"`
	Status
	Time time.Time `json:"time" doc:"of the report, by the host's clock"`
}

// An Opener returns the source that a URL names. It does not connect yet.
type Opener func(url string, options Options) (Source, error)

// Options are what a host gives to a source that it opens by URL.
type Options struct {
	// Name is the host's, for its reports.
	Name string

	// Parse makes a document of the source's texts, under the host's [Access].
	Parse func(...config.File) (*config.Document, error)

	// Noticef tells the operator of something, such as an outage.
	// It is safe for concurrent use.
	Noticef func(format string, args ...any)
}
