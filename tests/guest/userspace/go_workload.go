// Goroutines that wait in functions with known names. It prints {} when they have been started.
//
//	idle     a server with a pool, a timer and a listener, and nothing to do
//	wedged   the same, and goroutines behind a Mutex and an RWMutex, which a line on stdin releases
//	busy     goroutines that take one Mutex in turns, each for a moment
package main

import (
	"os"
	"sync"
	"time"
)

type ledger struct {
	entries sync.Mutex
	prices  sync.RWMutex
	total   int
}

//go:noinline
func (l *ledger) post() {
	l.entries.Lock()
	l.total++
	l.entries.Unlock()
}

//go:noinline
func (l *ledger) quote() {
	l.prices.RLock()
	l.prices.RUnlock()
}

//go:noinline
func (l *ledger) reprice() {
	l.prices.Lock()
	l.prices.Unlock()
}

//go:noinline
func work(orders chan int) {
	<-orders
}

//go:noinline
func listen() {
	in, out, _ := os.Pipe()
	in.Read(make([]byte, 1))
	out.Close()
}

//go:noinline
func tick() {
	time.Sleep(time.Hour)
}

//go:noinline
func supervise(orders chan int, stop chan bool) {
	select {
	case <-orders:
	case <-stop:
	}
}

func start(count int, function func()) {
	for ; count > 0; count-- {
		go function()
	}
}

func awaitLine() {
	if count, _ := os.Stdin.Read(make([]byte, 1)); count == 0 {
		os.Exit(0)
	}
}

func main() {
	books := &ledger{}
	orders := make(chan int)
	start(8, func() { work(orders) })
	start(1, listen)
	start(1, tick)
	start(1, func() { supervise(orders, make(chan bool)) })
	books.entries.Lock()
	books.prices.RLock()
	switch os.Args[1] {
	case "wedged":
		start(5, books.post)
		start(1, books.reprice)
		// Readers queue only once the writer does.
		for books.prices.TryRLock() {
			books.prices.RUnlock()
			time.Sleep(time.Millisecond)
		}
		start(3, books.quote)
	case "busy":
		books.entries.Unlock()
		start(3, func() {
			for {
				books.entries.Lock()
				time.Sleep(2 * time.Millisecond)
				books.entries.Unlock()
			}
		})
	}
	os.Stdout.WriteString("{}\n")
	awaitLine()
	books.entries.Unlock()
	books.prices.RUnlock()
	awaitLine()
}
