package store_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/storetest"
)

type bucketRig struct {
	*storetest.Env
	t   *testing.T
	dir string
}

func newBucketRig(t *testing.T) bucketRig {
	r := bucketRig{Env: storetest.New(t), t: t, dir: t.TempDir()}
	r.check(r.Store.SetBucket(t.Context(), "file://"+r.dir))
	return r
}

func (r bucketRig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r bucketRig) files() []string {
	files, _ := filepath.Glob(r.dir + "/*.*")
	return files
}

func largeData(fill string) []byte { return bytes.Repeat([]byte(fill), store.ObjectBytes) }

func (r bucketRig) putBlob(data []byte) string {
	r.t.Helper()
	digest := jobs.Digest(data)
	r.check(r.Store.PutBlob(r.t.Context(), r.Caller.Tenant.ID, digest, int64(len(data)), bytes.NewReader(data)))
	return digest
}

func (r bucketRig) expectBlob(data []byte) {
	r.t.Helper()
	var streamed bytes.Buffer
	_, writeTo, err := r.Store.OpenBlob(r.t.Context(), r.Caller.Tenant.ID, jobs.Digest(data))
	r.check(err)
	if err := writeTo(&streamed); err != nil || !bytes.Equal(streamed.Bytes(), data) {
		r.t.Errorf("%d of %d bytes were streamed: %v", streamed.Len(), len(data), err)
	}
	if got, err := r.Store.Blob(r.t.Context(), r.Caller.Tenant.ID, jobs.Digest(data)); err != nil || !bytes.Equal(got, data) {
		r.t.Errorf("the blob has %d bytes of %d: %v", len(got), len(data), err)
	}
}

func TestBlobsFromBeforeTheBucketStayAndNewOnesGoThere(t *testing.T) {
	r := bucketRig{Env: storetest.New(t), t: t, dir: t.TempDir()}
	before, after, small := largeData("a"), largeData("b"), []byte("small")
	r.putBlob(before)
	r.check(r.Store.SetBucket(t.Context(), "file://"+r.dir))
	for _, data := range [][]byte{before, after, small} {
		r.putBlob(data)
		r.expectBlob(data)
	}
	other, _ := r.NewTenant(t, store.Tenant{Name: "other"})
	if _, err := r.Store.Blob(t.Context(), other.Tenant.ID, jobs.Digest(after)); !errors.Is(err, store.ErrNotFound) || len(r.files()) != 1 {
		t.Errorf("another tenant got %v, and the bucket has %q", err, r.files())
	}
	if err := r.Store.SetBucket(t.Context(), "file://"+t.TempDir()); err == nil || !strings.Contains(err.Error(), "copy them first") {
		t.Errorf("an empty bucket in its place gave %v", err)
	}
}

func TestDamagedBytesAreNeverReturnedAndTheNextUploadMendsThem(t *testing.T) {
	for name, damage := range map[string]func(string) error{
		"changed": func(path string) error { return os.WriteFile(path, largeData("x"), 0) },
		"longer":  func(path string) error { return os.WriteFile(path, largeData("aa"), 0) },
		"missing": os.Remove,
	} {
		r, data := newBucketRig(t), largeData("a")
		digest := r.putBlob(data)
		r.check(damage(r.files()[0]))
		if _, err := r.Store.Blob(t.Context(), r.Caller.Tenant.ID, digest); !errors.Is(err, store.ErrDamaged) || store.IsTransient(err) {
			t.Errorf("%s bytes gave %v", name, err)
		}
		if _, err := r.Store.BlobSize(t.Context(), r.Caller.Tenant.ID, digest); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("a blob with %s bytes is still there: %v", name, err)
		}
		r.putBlob(data)
		r.expectBlob(data)
	}
}

func TestABucketThatIsAwayHasLostNothing(t *testing.T) {
	r, data := newBucketRig(t), largeData("a")
	digest := r.putBlob(data)
	r.check(os.Rename(r.dir, r.dir+".away"))
	if _, err := r.Store.Blob(t.Context(), r.Caller.Tenant.ID, digest); !store.IsTransient(err) {
		t.Errorf("got %v", err)
	}
	// This is what a lost mount leaves.
	r.check(os.Mkdir(r.dir, 0o700))
	_, readErr := r.Store.Blob(t.Context(), r.Caller.Tenant.ID, digest)
	_, _, writeErr := r.Store.PutFile(t.Context(), bytes.NewReader(largeData("b")))
	if !store.IsTransient(readErr) || !store.IsTransient(writeErr) {
		t.Errorf("with an empty directory, got %v and %v", readErr, writeErr)
	}
	r.check(os.Remove(r.dir))
	r.check(os.Rename(r.dir+".away", r.dir))
	r.expectBlob(data)
}

func TestAnUploadThatFailsLeavesNoReference(t *testing.T) {
	r, data := newBucketRig(t), largeData("a")
	digest := jobs.Digest(data)
	for _, source := range []io.Reader{io.MultiReader(bytes.NewReader(data[:999]), iotest.ErrReader(io.ErrClosedPipe)), bytes.NewReader(largeData("b"))} {
		err := r.Store.PutBlob(t.Context(), r.Caller.Tenant.ID, digest, int64(len(data)), source)
		if _, missing := r.Store.BlobSize(t.Context(), r.Caller.Tenant.ID, digest); err == nil || !errors.Is(missing, store.ErrNotFound) {
			t.Errorf("the upload gave %v, and the blob %v", err, missing)
		}
	}
}

func TestTheSweepTakesOnlyOrphans(t *testing.T) {
	r, kept, orphan := newBucketRig(t), largeData("k"), largeData("o")
	r.putBlob(kept)
	keptFile := r.files()[0]
	prefix, _, _ := strings.Cut(keptFile, ".")
	r.check(r.Store.PutObject(t.Context(), jobs.Digest(orphan), int64(len(orphan)), bytes.NewReader(orphan)))
	// One upload was cut off before its row, one is under way, and one file is another fleet's.
	crashed, uploading, foreign := prefix+"."+store.NewID(), prefix+"."+store.NewID(), r.dir+"/another."+store.NewID()
	for _, file := range []string{crashed, uploading + ".123.tmp", foreign} {
		r.check(os.WriteFile(file, nil, 0o600))
	}
	_, err := storetest.Connect(t, r.DatabaseURL).Exec(t.Context(),
		"insert into uploads values ($1, now() - interval '1 day'), ($2, now())", filepath.Base(crashed), filepath.Base(uploading))
	r.check(err)

	r.check(errors.Join(r.Store.SweepObjects(t.Context(), time.Hour), r.Store.SweepObjects(t.Context(), time.Hour)))
	if files := r.files(); len(files) != 5 {
		t.Errorf("within the time that orphans are kept, the bucket has only %q", files)
	}
	r.check(r.Store.SweepObjects(t.Context(), time.Nanosecond))
	if files := r.files(); len(files) != 3 || !slices.Contains(files, foreign) || !slices.Contains(files, uploading+".123.tmp") {
		t.Errorf("the bucket has %q", files)
	}
	r.expectBlob(kept)
}
