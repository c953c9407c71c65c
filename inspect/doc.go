// Package inspect describes classes and objects.
package inspect
