package runner

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox"
)

// compiled is what a compiler made of a program. Jobs share it, so it is never changed.
type compiled struct {
	files []sandbox.File
	// messages are the compiler's, and cut says that they are not all.
	messages string
	cut      bool
	// rejection is set if the compiler ran to its end and refused the code.
	rejection error
}

func (c compiled) bytes() int {
	const entryBytes = 256
	size := entryBytes + len(c.messages)
	for _, file := range c.files {
		size += entryBytes + len(file.Path) + len(file.Data)
	}
	return size
}

// maxCompileCacheBytes bounds the memory that a runner spends on compiled programs. The least recently used go first.
const maxCompileCacheBytes = 128 << 20

// compileCache lets jobs that have the same sources share one run of the compiler.
type compileCache struct {
	proofKey []byte

	mu      sync.Mutex
	entries *simplelru.LRU[string, compiled]
	bytes   int
	// running has a channel for each key that is being compiled. It is closed at the end.
	running map[string]chan struct{}
}

func newCompileCache() *compileCache {
	c := &compileCache{proofKey: []byte(rand.Text()), running: map[string]chan struct{}{}}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, entry compiled) { c.bytes -= entry.bytes() }) // The size is valid.
	return c
}

// proofFor returns a proof that no code can predict, and that is the same for a batch's jobs with the same code
// and tests. The proof is compiled in, so with a random one no two jobs would have the same sources.
func (c *compileCache) proofFor(batch string, code, tests []byte) string {
	const proofChars = 26 // 130 bits, like a random proof.
	mac := hmac.New(sha256.New, c.proofKey)
	fmt.Fprintf(mac, "%q %d %s%s", batch, len(code), code, tests)
	return base32.StdEncoding.EncodeToString(mac.Sum(nil))[:proofChars]
}

// compileKey identifies all that the compiler of job, the attempt's own or its checker's, can see. It is "" if the result
// must not be shared: with secrets, or where archives, a set-up, a snapshot or earlier steps have put files in the sandbox.
// A job's program is shared within its batch, and a checker among all the tenant's jobs.
func compileKey(compiler *stage, job *jobs.Job) string {
	task, batch := compiler.task, ""
	if job == compiler.job {
		batch = task.Batch
	}
	_, fresh := compiler.sandboxes.(freshSandboxes)
	if !fresh || job == compiler.job && batch == "" || len(job.Secrets) > 0 || job.Setup != nil || len(compiler.layers)+len(compiler.changes)+len(compiler.spec.Layers) > 0 {
		return ""
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %s %g", task.Tenant, batch, compiler.spec.Key(), job.Limits.CompileSeconds)
	fmt.Fprintf(hash, " %q %q %q %q %d", compiler.user, compiler.dir, compiler.argv, compiler.env.list(), len(compiler.files))
	for _, file := range slices.Concat(compiler.files, compiler.support) {
		fmt.Fprintf(hash, " %q %o %d ", file.Path, file.Mode, len(file.Data))
		hash.Write(file.Data)
	}
	return string(hash.Sum(nil))
}

// get returns the entry for key, or else calls compile and keeps its result unless it fails. If another job is
// compiling the same, it waits for that first, but only once: sources that time out must not make jobs queue up.
func (c *compileCache) get(ctx context.Context, key string, clock *clock, compile func() (compiled, error)) (compiled, error) {
	if key == "" {
		return compile()
	}
	c.mu.Lock()
	if other, running := c.running[key]; running {
		c.mu.Unlock()
		resume := clock.pause()
		select {
		case <-other:
		case <-ctx.Done():
		}
		resume()
		c.mu.Lock()
	}
	if entry, found := c.entries.Get(key); found {
		c.mu.Unlock()
		return entry, nil
	}
	done := make(chan struct{})
	c.running[key] = done
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.running, key)
		close(done)
	}()

	entry, err := compile()
	if err == nil {
		c.add(key, entry)
	}
	return entry, err
}

func (c *compileCache) add(key string, entry compiled) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry.bytes() > maxCompileCacheBytes/4 || c.entries.Contains(key) {
		return
	}
	c.entries.Add(key, entry)
	for c.bytes += entry.bytes(); c.bytes > maxCompileCacheBytes; {
		c.entries.RemoveOldest()
	}
}
