package lab

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"
)

// process is a child that, on Linux, cannot outlive this program.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// startProcess runs a program in dir, appending its output to server.log there.
func startProcess(dir, program string, args ...string) (*process, error) {
	p := &process{cmd: exec.Command(program, args...), log: filepath.Join(dir, "server.log"), exited: make(chan struct{})}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = dir, log, log
	DieWithParent(p.cmd)

	started := make(chan error)
	go func() {
		defer close(p.exited)
		// The death signal follows the thread that forked, so that thread must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// kill sends SIGKILL and waits for the exit. It may be repeated.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// stackFrames would push the cause of a JVM's failure out of the end of its log.
var stackFrames = regexp.MustCompile(`(?m)^\s+at .*\n`)

// await repeats check until it passes. If the process exits or time runs out first, it kills the
// process and returns an error with the end of its log.
func (p *process) await(ctx context.Context, limit time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pause):
			continue
		case <-p.exited:
			err = fmt.Errorf("it ended with %s", p.cmd.ProcessState)
		case <-ctx.Done():
			err = fmt.Errorf("%w, after: %w", ctx.Err(), err)
		}
		p.kill()
		log, _ := os.ReadFile(p.log)
		log = stackFrames.ReplaceAll(log, nil)
		return fmt.Errorf("%s did not become ready: %w\n%s", p.cmd.Path, err, log[max(0, len(log)-6000):])
	}
}

const firstPort, ports = 20000, 12000

// Ports are tried in turn, so that none is promised twice, from a start that other processes are unlikely to be near.
var (
	portOffset = rand.Int64N(ports)
	portsTried atomic.Int64
)

// FreeAddr returns a loopback host:port that nothing listens on. The port lies below the range that
// the kernel hands out, so no other socket takes it while its server starts or restarts.
func FreeAddr() (string, error) {
	var err error
	for range 100 {
		addr := "127.0.0.1:" + strconv.Itoa(firstPort+int(portOffset+portsTried.Add(1))%ports)
		var listener net.Listener
		if listener, err = net.Listen("tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", fmt.Errorf("no free port: %w", err)
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// dial reports whether something listens on addr.
func dial(ctx context.Context, addr string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}
