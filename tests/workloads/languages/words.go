// Some seconds of JSON, regular expressions, sorting and garbage, in goroutines.
package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"sort"
)

//go:noinline
func countWords(round int) int {
	var names []string
	for i := 0; i < 3000; i++ {
		names = append(names, fmt.Sprint("item ", i*round%1000))
	}
	text, _ := json.Marshal(names)
	_ = json.Unmarshal(text, &names)
	sort.Strings(names)
	return len(regexp.MustCompile(`\d+`).FindAll(text, -1))
}

func main() {
	results := make(chan int)
	for round := 0; round < 1000; round++ {
		go func(round int) { results <- countWords(round) }(round)
		<-results
	}
}
