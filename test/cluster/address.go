package cluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// claims keeps the sockets of FreeAddress from the garbage collector, which would close them.
var claims sync.Map

// FreeAddress returns a loopback address that nothing listens on. Its port is
// below the range that outgoing connections take theirs from.
//
// Seconds may pass before a server listens there, and the tests of other
// packages run meanwhile. So this process claims the port for as long as it
// lives, by holding the UDP port of the same number.
func FreeAddress() string {
	var err error
	for range 1000 {
		addr := fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(12000))
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		claims.Store(addr, claim)
		var listener net.Listener
		if listener, err = net.Listen("tcp", addr); err == nil {
			_ = listener.Close()
			return addr
		}
	}
	panic(fmt.Errorf("no free port on loopback: %w", err))
}
