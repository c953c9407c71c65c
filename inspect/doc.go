// Package inspect describes the classes and objects of a running program.
//
// [Fields], [PropertyEncoding] and [MethodEncoding] give complete Objective-C
// type info for any class, whether it was compiled in, made at run time or
// loaded from a module. [DescribeFields], [DescribeOwnMethods] and
// [DescribeMethods] write it out for a person. [ClassGraph] and [TreeGraph] make
// diagrams. [CountInstances] finds the classes that grow, and [SnapshotABI] the
// changes that would break modules and documents.
//
// Only DescribeFields reads an object's own memory or runs user code. All else
// is safe for concurrent use.
package inspect
