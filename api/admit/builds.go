package admit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"example.com/kiln/jobs"
	"example.com/kiln/jobs/dockerfile"
	"example.com/kiln/store"
)

// Build admits a job that builds an image. idempotencyKey may be empty.
func (g *Gate) Build(ctx context.Context, caller store.Caller, idempotencyKey string, build jobs.Build) (Receipt, error) {
	hash := sha256.New()
	if err := json.MarshalWrite(hash, map[string]any{"build": build}, json.Deterministic(true)); err != nil {
		return Receipt{}, asProblem(unencodable(err))
	}
	submission := store.Submission{Caller: caller, IdempotencyKey: idempotencyKey, RequestHash: hash.Sum(nil), Count: 1, Kind: store.KindBuild}
	receipt, err := g.enqueue(ctx, submission, func(p *preparer) error { return p.addBuild(ctx, build, submission.RequestHash) })
	return receipt, asProblem(err)
}

func (p *preparer) addBuild(ctx context.Context, build jobs.Build, hash []byte) (err error) {
	if err := p.checkMayBuild(ctx, build); err != nil {
		return err
	}
	file := &dockerfile.File{}
	if build.Dockerfile != "" {
		file, err = dockerfile.Parse(build)
		if err != nil {
			return err
		}
	}
	if tenant := p.caller.Tenant; build.Network == nil && len(tenant.NetworkAllow) > 0 {
		build.Network = &jobs.Network{Allow: tenant.NetworkAllow}
	}
	if file.Runs() && p.caller.Tenant.DenyRoot {
		return &jobs.FieldError{Field: "dockerfile", Problem: "RUN needs root, which this tenant is denied"}
	}
	job, err := p.rules.ResolveBuild(build, file.Runs())
	if err != nil {
		return err
	}
	spec, place := store.BuildSpec{Build: build}, placement{}
	spec.Bases, place.otherImages, err = p.resolveBases(ctx, file.Images())
	if err != nil {
		return err
	}
	for i, part := range build.Context {
		p.blobs.addReference(reference{digest: part.Blob, field: fmt.Sprintf("context[%d]", i)})
	}
	for i, parts := range build.Layers {
		for j, part := range parts {
			p.blobs.addReference(reference{digest: part.Blob, field: fmt.Sprintf("layers[%d][%d]", i, j)})
		}
	}
	p.count++
	return p.prepare(ctx, "", job, hash, place, func(job *jobs.Job) any {
		spec.Job, spec.Build.Webhook = *job, nil
		return &spec
	})
}

func (p *preparer) checkMayBuild(ctx context.Context, build jobs.Build) error {
	url, err := p.gate.Store.BucketURL(ctx)
	switch {
	case err != nil:
		return err
	case url == "":
		refusal := problem(http.StatusConflict, "", "this fleet has no bucket to keep images in; the operator gives it one with --bucket")
		refusal.Type = jobs.ProblemNoBucket
		return refusal
	case p.gate.isBuiltIn(build.Name):
		return &jobs.FieldError{Field: "name", Problem: fmt.Sprintf("%q is the image of a language, which each worker has of its own; choose another name", build.Name)}
	case build.Shared && !p.caller.IsOperator():
		return problem(http.StatusForbidden, "shared", "shared: only an admin key of the default tenant may share an image")
	}
	return nil
}

// resolveBases also returns those of the images that are the workers' own, separated by spaces.
func (p *preparer) resolveBases(ctx context.Context, names []string) (bases map[string]store.BuildBase, own string, err error) {
	bases, p.images.ofDockerfile = map[string]store.BuildBase{}, true
	for _, name := range names {
		var image resolvedImage
		if err = jobs.CheckImage(name); err == nil {
			image, err = p.images.resolve(ctx, name)
		}
		if err == nil && image.ID == "" {
			own += " " + name
			err = p.checkServable(ctx, store.Need{Images: []string{name}})
		}
		if fault, ok := errors.AsType[*jobs.FieldError](err); ok {
			return nil, "", &jobs.FieldError{Field: "dockerfile.from", Problem: fault.Problem}
		}
		if err != nil {
			return nil, "", err
		}
		if image.Manifest.HasTriggers {
			return nil, "", &jobs.FieldError{Field: "dockerfile", Problem: name + " has ONBUILD instructions, which are not supported"}
		}
		bases[name] = store.BuildBase{Image: image.name, ID: image.ID}
	}
	return bases, own, nil
}
