package admit

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"reflect"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/store"
	"example.com/kiln/store/secrets"
)

// maxStoredBytes bounds a batch once its defaults are copied into every job.
const maxStoredBytes = 1 << 30

// preparer checks the jobs of one submission, and holds them in the form in which they will be stored.
type preparer struct {
	gate           *Gate
	caller         store.Caller
	rules          jobs.Rules
	blobs          *blobs
	images         *images
	defaultsDigest string

	prepared requestSpool
	count    int
	// placements holds each distinct placement once, and places maps each to its index.
	placements []placement
	places     map[placement]int
	// unverified holds the images that were let in because no worker was registered.
	unverified map[string]bool
	// origins holds the snapshots that jobs start from, by id.
	origins map[string]store.SnapshotOrigin
}

// submittedDetail is what the audit log keeps of a submission: hashes, never contents.
type submittedDetail struct {
	// Job is the hash of the job's JSON, and Defaults that of its batch's.
	Job      string `json:"job"`
	Defaults string `json:"defaults,omitzero"`
	Code     string `json:"code,omitzero"`
	Tests    string `json:"tests,omitzero"`
	Stdin    string `json:"stdin,omitzero"`
	Archive  string `json:"archive,omitzero"`
	Language string `json:"language,omitzero"`
	Image    string `json:"image"`
	User     string `json:"user,omitzero"`
	Snapshot string `json:"snapshot,omitzero"`
}

func newPreparer(gate *Gate, caller store.Caller) *preparer {
	tenant := caller.Tenant
	return &preparer{
		gate: gate, caller: caller, blobs: newBlobs(gate.Store, tenant.ID), images: newImages(gate, tenant),
		places: map[placement]int{}, unverified: map[string]bool{},
		prepared: requestSpool{tenant: tenant.ID}, origins: map[string]store.SnapshotOrigin{},
		rules: jobs.Rules{Languages: gate.Languages, Maximums: tenant.MaxLimits.Over(gate.Maximums), Floor: tenant.Isolation},
	}
}

// resolveAndAdd is add for a plain job that has not been resolved.
func (p *preparer) resolveAndAdd(ctx context.Context, field string, job jobs.Job, hash []byte) error {
	job, err := p.inherit(ctx, job)
	if err == nil {
		job, err = p.rules.Resolve(job)
	}
	if err != nil {
		return within(field, err)
	}
	return p.add(ctx, field, job, hash)
}

// add prepares one resolved job, whose contents it may rewrite. field is its place in the request.
func (p *preparer) add(ctx context.Context, field string, job jobs.Job, hash []byte) error {
	place, err := p.findImage(ctx, &job)
	if err == nil {
		err = p.prepare(ctx, field, job, hash, place, plainSpec)
	}
	if err != nil {
		return within(field, err)
	}
	p.count++
	if p.prepared.Size() > maxStoredBytes {
		return tooLarge("defaults", "copied into every job, they make the batch larger than the maximum of %d MiB; split the batch", maxStoredBytes>>20)
	}
	return nil
}

func plainSpec(job *jobs.Job) any { return job }

// prepare checks a job, completes its placement, and writes the spec that specOf makes of it.
func (p *preparer) prepare(ctx context.Context, field string, job jobs.Job, hash []byte, start placement, specOf func(*jobs.Job) any) error {
	if err := p.gate.checkWebhook(ctx, job.Webhook); err != nil {
		return err
	}
	if err := checkNetworks(p.caller.Tenant, &job); err != nil {
		return err
	}
	if err := checkRoot(p.caller.Tenant, &job); err != nil {
		return err
	}
	if err := p.seal(&job); err != nil {
		return err
	}
	place, err := p.place(ctx, &job, start)
	if err != nil {
		return explainIsolation(&job, err)
	}
	if err := p.blobs.checkJob(ctx, field, &job); err != nil {
		return err
	}
	if err := p.blobs.extract(ctx, &job, inlineBytes); err != nil {
		return err
	}

	name, metadata := jobs.AsText([]byte(job.Name)), job.Metadata
	job.Name, job.Metadata = "", nil
	spec, err := json.Marshal(specOf(&job), storedForm)
	if err != nil {
		return unencodable(err)
	}
	detail := submittedDetail{
		Job: "sha256:" + hex.EncodeToString(hash), Defaults: p.defaultsDigest, Language: job.Language, Image: job.Image, User: job.User,
		Code: digestOf(job.Code), Tests: digestOf(job.Tests), Stdin: digestOf(job.Stdin), Archive: digestOf(job.Archive), Snapshot: job.Snapshot,
	}
	if secrets.Has(&job) {
		// A hash of what was sent would let a reader of the log test guesses at them.
		detail.Job, detail.Defaults = jobs.Digest(spec), ""
	}
	audit, err := json.Marshal(detail)
	if err != nil {
		return err
	}
	var webhook jobs.Webhook
	if job.Webhook != nil {
		webhook = *job.Webhook
	}
	return writeRecords(&p.prepared, binary.AppendUvarint(nil, uint64(place)), []byte(name), metadata, spec, audit, []byte(webhook.URL))
}

func errSecretsInRedis() error {
	return &jobs.FieldError{Field: "secrets", Problem: "cannot be sent through Redis, which keeps payloads in the clear; submit by HTTP"}
}

func (p *preparer) seal(job *jobs.Job) error {
	if secrets.Has(job) && p.caller.Key.ID == "" {
		return errSecretsInRedis()
	}
	return p.gate.Secrets.Seal(p.caller.Tenant.Name, job)
}

// all yields what add has prepared.
func (p *preparer) all(yield func(store.NewJob, error) bool) {
	reader := p.prepared.reader()
	for range p.count {
		var job store.NewJob
		var place, name, webhookURL []byte
		if err := readRecords(reader, &place, &name, &job.Metadata, &job.Spec, &job.Audit, &webhookURL); err != nil {
			yield(store.NewJob{}, err)
			return
		}
		index, _ := binary.Uvarint(place)
		job.Name, job.Priority, job.Need = string(name), p.placements[index].priority, p.placements[index].need()
		job.WebhookURL = string(webhookURL)
		if !yield(job, nil) {
			return
		}
	}
}

func digestOf(content *jobs.Content) string {
	if content == nil {
		return ""
	}
	return content.Digest()
}

// within is jobs.Within for a parent that may be the whole request.
func within(parent string, err error) error {
	if parent == "" {
		return err
	}
	return jobs.Within(parent, err)
}

// unencodable explains why a job that was built in Go, not parsed, has no JSON form.
func unencodable(err error) error {
	if explained, ok := errors.AsType[*jobs.FieldError](jobs.Explain(err, reflect.TypeFor[jobs.Job]())); ok {
		return explained
	}
	return &jobs.FieldError{Problem: "the job cannot be written as JSON: " + err.Error()}
}
