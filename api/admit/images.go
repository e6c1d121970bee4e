package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/image/registry"
	"example.com/kiln/store"
	"example.com/kiln/store/registries"
)

const (
	// maxImages bounds the images that one submission names. Each adds a lane, and may cost calls to a registry.
	maxImages = 5000
	// imagesAtOnce is how many of them are resolved at a time.
	imagesAtOnce = 16
)

// resolvedImage is what a job's image stands for.
type resolvedImage struct {
	// name has the digest, unless the image is a worker's own. The ID is then empty.
	name string
	store.Image
}

// images resolves each image of a submission once, so that all its jobs get the same one whatever becomes of a tag.
type images struct {
	gate   *Gate
	tenant store.Tenant
	// all lists the images of the whole batch, or is nil.
	all func() ([]string, error)
	// ofDockerfile lets a bare name mean Docker Hub's image. For a job it never does, since it may be a stopped worker's own.
	ofDockerfile bool

	mu      sync.Mutex
	results map[string]imageResult
}

type imageResult struct {
	resolvedImage
	err error
}

func newImages(gate *Gate, tenant store.Tenant) *images {
	return &images{gate: gate, tenant: tenant, results: map[string]imageResult{}}
}

// WorkersOwn is the Source of an image that workers have of their own.
const WorkersOwn = "on workers"

// Image returns the image that a job of the caller's would get for that name.
func (g *Gate) Image(ctx context.Context, caller store.Caller, name string) (jobs.Image, error) {
	if err := jobs.CheckImage(name); err != nil {
		return jobs.Image{}, asProblem(err)
	}
	found, err := newImages(g, caller.Tenant).resolve(ctx, name)
	if err != nil {
		return jobs.Image{}, asProblem(err)
	}
	if found.ID != "" {
		image := found.Describe()
		image.Name, _, _ = strings.Cut(found.name, "@")
		image.Source = cmp.Or(image.Source, found.Source)
		return image, nil
	}
	fleet, err := g.Store.Workers(ctx)
	if err == nil && !g.isBuiltIn(name) && (len(fleet) == 0 || !fleet.MayHave(name)) {
		err = problem(http.StatusNotFound, "", fmt.Sprintf("this tenant has no image %q, and no worker has", name))
	}
	return jobs.Image{Name: name, Source: WorkersOwn}, err
}

// resolve returns the image that a name stands for. Its error may be a *jobs.FieldError for "image".
func (m *images) resolve(ctx context.Context, name string) (resolvedImage, error) {
	if m.gate.isBuiltIn(name) {
		return resolvedImage{name: name}, nil
	}
	if _, known := m.results[name]; !known {
		names := []string{name}
		// A batch with one image, or none, is not read twice.
		if m.all != nil && len(m.results) > 0 {
			others, err := m.all()
			if err != nil {
				return resolvedImage{}, err
			}
			names, m.all = append(names, others...), nil
		}
		if err := m.resolveAll(ctx, names); err != nil {
			return resolvedImage{}, err
		}
	}
	return m.results[name].resolvedImage, m.results[name].err
}

// resolveAll keeps a refusal for the job that it concerns. It stops at any other error.
func (m *images) resolveAll(ctx context.Context, names []string) error {
	names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool {
		_, known := m.results[name]
		return known || m.gate.isBuiltIn(name)
	})
	if len(m.results)+len(names) > maxImages {
		return &jobs.FieldError{Field: "image", Problem: fmt.Sprintf("the submission names more than the maximum of %d images; split it", maxImages)}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(imagesAtOnce)
	for _, name := range names {
		group.Go(func() error {
			image, err := m.find(ctx, name)
			if refusal, ok := errors.AsType[*registry.RefusedError](err); ok {
				err = &jobs.FieldError{Field: "image", Problem: fmt.Sprintf("%s cannot be pulled: %s", name, refusal)}
			} else if err != nil && !errors.As(err, new(*jobs.FieldError)) {
				return err
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			m.results[name] = imageResult{image, err}
			return nil
		})
	}
	return group.Wait()
}

// isBuiltIn says whether a language runs on the image. Such a name always means a worker's own, and costs no look-up.
func (g *Gate) isBuiltIn(name string) bool {
	return name == jobs.DefaultImage || slices.ContainsFunc(g.Languages.All(), func(language *jobs.Language) bool { return language.Image == name })
}

// find tries the tenant's images, then the workers' own, and then a registry.
func (m *images) find(ctx context.Context, text string) (resolvedImage, error) {
	name, digest, _ := strings.Cut(text, "@")
	if !jobs.IsImageName(name) {
		return m.findInRegistry(ctx, text)
	}
	built, err := m.gate.Store.FindImage(ctx, m.tenant.ID, name, digest)
	if err == nil {
		built, err = m.gate.Store.UseImage(ctx, built.ID)
	}
	if !errors.Is(err, store.ErrNotFound) {
		return resolvedImage{name + "@" + built.Digest, built}, err
	}
	if digest == "" {
		if !m.ofDockerfile {
			return resolvedImage{name: name}, nil
		}
		if fleet, err := m.gate.Store.RecentWorkers(ctx); err != nil || fleet.MayHave(name) {
			return resolvedImage{name: name}, err
		}
	}
	pulled, err := m.findInRegistry(ctx, text)
	switch {
	case !errors.Is(err, registries.ErrNotAllowed):
		return pulled, err
	case digest != "":
		return pulled, &jobs.FieldError{Field: "image", Problem: fmt.Sprintf("this tenant has no image %s with that digest", name)}
	}
	return resolvedImage{name: name}, nil // Placing the job says that no worker has it.
}

func (m *images) findInRegistry(ctx context.Context, text string) (resolvedImage, error) {
	ref, err := registry.ParseReference(text)
	if err != nil {
		return resolvedImage{}, &jobs.FieldError{Field: "image", Problem: fmt.Sprintf("%.200q is not the name of an image, and %v", text, err)}
	}
	image, err := m.gate.Registries.Resolve(ctx, m.tenant, ref)
	if unreachable, ok := errors.AsType[*registries.UnreachableError](err); ok && ctx.Err() == nil {
		refusal := problem(http.StatusServiceUnavailable, "image", fmt.Sprintf("image: %s cannot be resolved just now: %v; try again", text, unreachable))
		refusal.RetryAfterSeconds = retryAfterSeconds
		if busy, ok := errors.AsType[*registry.BusyError](err); ok {
			refusal.RetryAfterSeconds = max(retryAfterSeconds, int(min(busy.RetryAfter, time.Hour).Seconds()))
		}
		return resolvedImage{}, refusal
	}
	name, _, _ := strings.Cut(text, "@")
	return resolvedImage{name + "@" + image.Digest, image}, err
}

// images lists the images that the batch's jobs name. It skips what is malformed, which is refused in its turn.
func (b *rawBatch) images() ([]string, error) {
	named := map[string]bool{}
	reader := spanReader{body: b.body.reader()}
	for _, part := range b.jobs {
		raw, err := reader.read(part)
		if err != nil {
			return nil, err
		}
		var job struct {
			Image string `json:"image"`
		}
		if json.Unmarshal(raw, &job) == nil && jobs.CheckImage(job.Image) == nil && len(named) <= maxImages {
			named[job.Image] = true
		}
	}
	return slices.Collect(maps.Keys(named)), nil
}
