package layercache

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/image/registry"
	"example.com/kiln/store"
	"example.com/kiln/store/bucket"
	"example.com/kiln/worker/pull"
)

// layersAtOnce is how many layers of one image are fetched at a time, as under Docker.
const layersAtOnce = 3

// Pull returns the layers of an image, and fetches those that this worker lacks.
// A fault of the image or of its tenant is a *registry.RefusedError or a *layer.InvalidError.
func (c *Cache) Pull(ctx context.Context, image store.Image, progress *pull.Progress) (_ Layers, err error) {
	p := &imagePull{Cache: c, image: image, budget: c.NewBudget(), newKeys: make([][]string, len(image.Manifest.Layers))}
	fetch := p.fromBucket
	if image.Manifest.InRegistry {
		if err := p.openRepository(ctx); err != nil {
			return nil, err
		}
		fetch = p.fromRegistry
	}
	layers := make(Layers, len(image.Manifest.Layers))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(layersAtOnce)
	var parts []*pull.Part
	for _, wanted := range image.Manifest.Layers {
		parts = append(parts, progress.Add(wanted.Size))
	}
	for i, part := range parts {
		group.Go(func() error {
			found, err := fetch(ctx, i, part)
			if err != nil {
				return explainLayer(i, err)
			}
			layers[i] = found
			part.Complete()
			return nil
		})
	}
	err = group.Wait()
	// Sharing waits until now, so that it takes nothing from the pull.
	for i, keys := range p.newKeys {
		if keys != nil && layers[i].Digest != "" {
			c.shareLater(layers[i].Digest, keys)
		}
	}
	if err != nil {
		layers.Close()
		return nil, err
	}
	return layers, nil
}

func explainLayer(index int, err error) error {
	if errors.As(err, new(*layer.InvalidError)) {
		return fmt.Errorf("at layer %d, %w", index+1, err)
	}
	return err
}

type imagePull struct {
	*Cache
	image      store.Image
	budget     *layer.Budget
	ref        registry.Reference
	repository *registry.Repository
	// newKeys has, for each layer, the keys that other workers do not know yet.
	newKeys [][]string
}

func (p *imagePull) fromBucket(ctx context.Context, index int, progress io.Writer) (Layer, error) {
	return p.Open(ctx, p.image.Manifest.Layers[index].Digest, progress)
}

func (p *imagePull) openRepository(ctx context.Context) error {
	tenant, err := p.Store.TenantByID(ctx, p.image.Tenant)
	if err != nil {
		return err
	}
	p.ref, err = registry.ParseReference(p.image.Source)
	if err != nil {
		return err
	}
	p.repository, err = p.Registries.Open(ctx, tenant, p.ref)
	return err
}

// fromRegistry returns one layer. Knowing a blob's digest gives no right to it, so a key also names the tenant
// whose login read the blob, and the repository. A blob that came from another repository is used only if this one has it too.
func (p *imagePull) fromRegistry(ctx context.Context, index int, progress io.Writer) (Layer, error) {
	blob := p.image.Manifest.Layers[index]
	var reader int32
	if p.repository.LoggedIn() {
		reader = p.image.Tenant
	}
	inRepository, inRegistry := Key(reader, p.ref.Repository(), blob.Digest), Key(reader, p.ref.Registry, blob.Digest)
	unlock, err := p.making.lock(ctx, inRegistry)
	if err != nil {
		return Layer{}, err
	}
	defer unlock()

	found, err := p.findCounted(ctx, inRepository, progress)
	if !errors.Is(err, store.ErrNotFound) {
		return found, err
	}
	found, err = p.findCounted(ctx, inRegistry, progress)
	if err == nil {
		if err := p.repository.CheckBlob(ctx, blob.Digest); err != nil {
			return Layer{}, errors.Join(err, found.Close())
		}
	} else if errors.Is(err, store.ErrNotFound) {
		found, err = p.download(ctx, blob, progress)
	}
	if err != nil {
		return Layer{}, err
	}
	p.newKeys[index] = []string{inRepository, inRegistry}
	return found, p.Name(found, inRepository, inRegistry)
}

// findCounted is like Find, and counts the layer toward the image's bounds. The registry makes up for a bucket that is away.
func (p *imagePull) findCounted(ctx context.Context, key string, progress io.Writer) (Layer, error) {
	found, err := p.Find(ctx, key, progress)
	if errors.Is(err, bucket.ErrUnavailable) {
		return Layer{}, store.ErrNotFound
	}
	if err != nil {
		return Layer{}, err
	}
	if err := p.budget.SpendLayer(found.Path); err != nil {
		return Layer{}, errors.Join(err, found.Close())
	}
	return found, nil
}

func (p *imagePull) download(ctx context.Context, blob store.ImageLayer, progress io.Writer) (Layer, error) {
	// What follows the end of a tar is read too, and unpacks to nothing.
	if err := p.NewBudget().Spend(0, blob.Size/2); err != nil {
		return Layer{}, err
	}
	stream := p.repository.Blob(ctx, blob.Digest, blob.Size)
	defer stream.Close()
	return p.Write(p.budget, func(builder *layer.Builder) error {
		return layer.ReadArchive(ctx, io.TeeReader(stream, progress), builder.AddOCI)
	})
}

// OfHostImage returns one of the worker's own images as a layer with its real owners, and the image's environment.
func (c *Cache) OfHostImage(ctx context.Context, name string) (Layer, []string, error) {
	own, err := c.Images.Get(ctx, name)
	if err != nil {
		return Layer{}, nil, err
	}
	key := Key("host image", own.Digest)
	found, err := c.Find(ctx, key, io.Discard)
	if !errors.Is(err, store.ErrNotFound) {
		return found, own.Env, err
	}
	own, err = c.Images.WithOwners(ctx, own)
	if err != nil {
		return Layer{}, nil, err
	}
	found, err = c.Write(c.NewBudget(), func(builder *layer.Builder) error { return layer.WalkTree(own.RootFS, "", builder.Add) })
	if err != nil {
		return Layer{}, nil, err
	}
	return found, own.Env, c.Name(found, key)
}
