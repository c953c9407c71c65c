//go:build byname

package main

import (
	"fmt"
	"os"
	"reflect"
)

func init() { fmt.Println(reflect.ValueOf(new(Probe)).MethodByName(os.Args[0])) }
