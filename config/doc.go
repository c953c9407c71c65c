// Package config builds a tree of objects from a YAML or JSON document, and
// changes it while it runs.
//
//	kin: 1
//	objects:
//	  limit: {type: rate-limiter, rate: 100}
//	  router:
//	    type: router
//	    routes:
//	      - id: api
//	        prefix: /api/
//	        filters: [/objects/limit]
//	        handler: {type: reverse-proxy, upstreams: [{$env: BACKEND}]}
//
// Where an object is expected, a string is a link and a mapping is an owned
// child. [ReadFile] and [Parse] give a [Document], a [Parser] makes one of
// several files, and [Check] reports all that is wrong with one. A [Manager]
// plans and applies documents to one tree:
//
//   - An unchanged object keeps its identity and gets no hook.
//   - Live properties, links and lists change in place.
//   - Any other change replaces the object and the children that it owns.
//     Links to it move to its successor.
//   - A value that was set by hand stays until a document changes that key.
//   - Only what a document created is removed.
//
// An apply is one [kin.Change], so it takes effect whole or not at all.
// [Manager.Dump] writes the tree back as a document, [Schema] describes
// documents to editors, and [Adapt] makes a class of an ordinary constructor.
package config
