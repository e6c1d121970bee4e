package admit

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/secrets"
)

const (
	// maxStoredBytes bounds a batch once its defaults are copied into every job.
	maxStoredBytes = 1 << 30
	// imageTimeout is how long workers get to notice a new image, before a job that needs it is refused.
	imageTimeout = 500 * time.Millisecond
	imagePoll    = 50 * time.Millisecond
	// maxUnverifiedImages bounds the images that a tenant's queued jobs name while no worker is there to confirm
	// them. Each image adds a lane.
	maxUnverifiedImages = 256
)

// preparer checks the jobs of one submission, and holds them in the form in which they will be stored.
type preparer struct {
	gate           *Gate
	caller         store.Caller
	rules          jobs.Rules
	resolve        func(jobs.Job) (jobs.Job, error)
	blobs          *blobs
	defaultsDigest string

	prepared requestSpool
	count    int
	// placements holds each distinct placement once, and places maps each to its index.
	placements []placement
	places     map[placement]int
	// unverified holds the images that were let in because no worker was registered.
	unverified map[string]bool
}

// placement is all that decides where and when a job runs.
type placement struct {
	priority            jobs.Priority
	isolation           jobs.Isolation
	image, checkerImage string
	store.Resources
}

func (p placement) need() store.Need {
	need := store.Need{Isolation: p.isolation, Images: []string{p.image}, Resources: p.Resources}
	if p.checkerImage != "" && p.checkerImage != p.image {
		need.Images = append(need.Images, p.checkerImage)
	}
	return need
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
}

func newPreparer(gate *Gate, caller store.Caller) *preparer {
	tenant := caller.Tenant
	p := &preparer{
		gate: gate, caller: caller, blobs: newBlobs(gate.Store, tenant.ID), places: map[placement]int{}, unverified: map[string]bool{},
		rules: jobs.Rules{Languages: gate.Languages, Maximums: tenant.MaxLimits.Over(gate.Maximums), Floor: tenant.Isolation},
	}
	p.resolve = p.rules.Resolve
	return p
}

// add prepares one job, whose contents it may rewrite. field is its place in the request.
func (p *preparer) add(ctx context.Context, field string, job jobs.Job, hash []byte) error {
	if err := p.prepare(ctx, field, job, hash); err != nil {
		return within(field, err)
	}
	p.count++
	if p.prepared.Size() > maxStoredBytes {
		return tooLarge("defaults", "copied into every job, they make the batch larger than the maximum of %d MiB; split the batch", maxStoredBytes>>20)
	}
	return nil
}

func (p *preparer) prepare(ctx context.Context, field string, job jobs.Job, hash []byte) error {
	job, err := p.resolve(job)
	if err != nil {
		return err
	}
	if err := p.gate.checkWebhook(ctx, job.Webhook); err != nil {
		return err
	}
	if err := checkNetworks(p.caller.Tenant, &job); err != nil {
		return err
	}
	if err := p.seal(&job); err != nil {
		return err
	}
	place, err := p.place(ctx, &job)
	if err != nil {
		return err
	}
	if err := p.blobs.checkJob(ctx, field, &job); err != nil {
		return err
	}
	if err := p.blobs.extract(ctx, &job, inlineBytes); err != nil {
		return err
	}

	name, metadata := jobs.AsText([]byte(job.Name)), job.Metadata
	job.Name, job.Metadata = "", nil
	spec, err := json.Marshal(&job, storedForm)
	if err != nil {
		return unencodable(err)
	}
	detail := submittedDetail{
		Job: "sha256:" + hex.EncodeToString(hash), Defaults: p.defaultsDigest, Language: job.Language, Image: job.Image,
		Code: digestOf(job.Code), Tests: digestOf(job.Tests), Stdin: digestOf(job.Stdin), Archive: digestOf(job.Archive),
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

// place returns the index of the job's placement, and refuses one that no worker could serve.
func (p *preparer) place(ctx context.Context, job *jobs.Job) (int, error) {
	place := placement{priority: job.Priority, isolation: job.Isolation, image: job.Image, Resources: store.Resources{GPUs: job.GPUs}}
	place.CPUs, place.MemoryBytes = p.gate.Demand(job)
	if job.Checker != nil {
		language, err := p.gate.Languages.Find(job.Checker.Language)
		if err != nil {
			return 0, err
		}
		place.checkerImage = language.Image
	}
	if _, known := p.places[place]; !known {
		if err := p.checkServable(ctx, place.need()); err != nil {
			return 0, err
		}
		p.places[place], p.placements = len(p.placements), append(p.placements, place)
	}
	return p.places[place], nil
}

func (p *preparer) checkServable(ctx context.Context, need store.Need) error {
	g := p.gate
	var fleet store.Fleet
	var err error
	// Once a batch has found no worker, it does not query the fleet again for each placement.
	if len(p.unverified) == 0 {
		fleet, err = g.Store.RecentWorkers(ctx)
	}
	if err == nil && len(fleet) == 0 {
		if err := p.loadQueuedImages(ctx); err != nil {
			return err
		}
		known := p.unverified[need.Images[0]]
		p.unverified[need.Images[0]] = true
		if !known && len(p.unverified) > maxUnverifiedImages {
			return &jobs.FieldError{Field: "image", Problem: fmt.Sprintf("a tenant's queued jobs may name %d images while no worker is running; start one", maxUnverifiedImages)}
		}
	}
	if err != nil || fleet.Obstacle(need) == nil {
		return err
	}
	g.Bus.Publish(notify.Images)
	for deadline := time.Now().Add(imageTimeout); ; {
		if fleet, err = g.Store.Workers(ctx); err != nil {
			return err
		}
		obstacle := fleet.Obstacle(need)
		if obstacle == nil {
			return nil
		}
		if obstacle.Field != "image" || time.Now().After(deadline) {
			return obstacle
		}
		if !sleep.For(ctx, imagePoll) {
			return ctx.Err()
		}
	}
}

// loadQueuedImages starts unverified with the images that the tenant's queued jobs name.
func (p *preparer) loadQueuedImages(ctx context.Context) error {
	if len(p.unverified) > 0 {
		return nil
	}
	names, err := p.gate.Store.QueuedImages(ctx, p.caller.Tenant.ID, maxUnverifiedImages)
	for _, name := range names {
		p.unverified[name] = true
	}
	return err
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
