// A quarter of the time in one function, and the rest in another on a second goroutine.
package main

var sink uint64

//go:noinline
func spin(rounds int) {
	x := uint64(1)
	for i := 0; i < rounds; i++ {
		x = x*6364136223846793005 + 1
	}
	sink = x
}

//go:noinline
func onePart() { spin(150_000_000) }

//go:noinline
func threeParts(done chan bool) {
	spin(450_000_000)
	done <- true
}

func main() {
	onePart()
	done := make(chan bool)
	go threeParts(done)
	<-done
}
