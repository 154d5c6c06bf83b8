// The tool's name is the first argument, its arguments are JSON on stdin, and stdout is the result.
package main

import (
	"encoding/json"
	"fmt"
	"os"
)

// package.toml describes each of these to the model.
var tools = map[string]func() error{"greet": greet}

func greet() error {
	var arguments struct{ Name string }
	if err := json.NewDecoder(os.Stdin).Decode(&arguments); err != nil {
		return err
	}
	fmt.Printf("Hello, %s!", arguments.Name)
	return nil
}

func main() {
	if err := tools[os.Args[1]](); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
