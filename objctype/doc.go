// Package objctype reads, prints and lays out Objective-C type encodings, and
// derives them from Go types.
//
// An encoding is the short string in which a compiler records a type for the
// Objective-C runtime. There are three sorts:
//
//	{CGPoint="x"d"y"d}             a type:     [Parse]
//	@"NSString"24@0:8@"NSArray"16  a method:   [ParseMethod]
//	T@"NSString",&,V_title         a property: [ParseProperty]
//
// Each parses into a tree. Its String method prints the encoding back byte
// for byte, Plain drops the extended type info (class names, field names and
// block signatures), and Decl writes a C or Objective-C declaration.
//
// [Type.Layout] gives size, alignment and field offsets on a [Target], and
// [Sizeof] does so straight from a string without allocating.
// [Method.WithOffsets] computes a method's frame. Where an encoding has lost
// the layout they report [ErrNoLayout].
//
// [FromGo] derives the encoding of a Go type.
//
// The dialect is clang's for Apple's runtime. Time and memory are linear in
// the length of the input, and types nest at most [MaxDepth] deep. Everything
// is safe for concurrent use, except changing a [Method] or [Property].
package objctype
