package ref

// Peek returns the value of the kin.Var that p points to, whatever its type
// parameter, and reports whether p points to one. Package kin sets it.
var Peek func(p any) (value any, ok bool)
