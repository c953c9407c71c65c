// Command plain is the hello-world that ../root is weighed against.
package main

import "fmt"

func main() { fmt.Println("hello") }
