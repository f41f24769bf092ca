// SPDX-License-Identifier: MIT
// It answers each line "COMMAND COUNT" after that many calls of each function, every round on a new
// goroutine, whose stack has to grow.
package main

import (
	"fmt"
	"net/url"
)

type Till struct{ sum int }
type BigTill struct{ sum int }

//go:noinline
func (till *Till) Ring(price int) { till.sum += price }

//go:noinline
func (till *BigTill) Ring(price int) { till.sum += 2 * price }

//go:noinline
func deep(n int) int {
	var frame [1024]int
	frame[n%1024] = n
	return frame[n%7]
}

//go:noinline
func same[T any](value T) T { return value }

func main() {
	var command string
	var count int
	till, big, done := &Till{}, &BigTill{}, make(chan int)

	for {
		if _, err := fmt.Scan(&command, &count); err != nil {
			return
		}
		for i := 0; i < count; i++ {
			go func() {
				url.Parse(same("/a"))
				till.Ring(same(3))
				big.Ring(1)
				done <- deep(7)
			}()
			<-done
		}
		fmt.Println("done")
	}
}
