package dispatch

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"example.com/kiln/store"
)

// maxKnownImages bounds the images whose layers the dispatcher remembers.
const maxKnownImages = 8192

// imageLayers remembers which layers images have.
type imageLayers struct {
	store *store.Store
	known *simplelru.LRU[store.PullID, []store.ImageLayer]
}

func newImageLayers(db *store.Store) imageLayers {
	known, _ := simplelru.NewLRU[store.PullID, []store.ImageLayer](maxKnownImages, nil) // The size is above 0.
	return imageLayers{store: db, known: known}
}

func (l imageLayers) of(ctx context.Context, id store.PullID) ([]store.ImageLayer, error) {
	imageID, isImage := id.Image()
	if layers, known := l.known.Get(id); known || !isImage {
		return layers, nil
	}
	image, err := l.store.Image(ctx, imageID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	l.known.Add(id, image.Manifest.Layers)
	return image.Manifest.Layers, nil
}

// sharedBytes returns the size of the longest run of lowest layers that an image has in common with one that the worker has.
func (l imageLayers) sharedBytes(ctx context.Context, w store.Worker, id store.PullID) (most int64, err error) {
	wanted, err := l.of(ctx, id)
	if err != nil {
		return 0, err
	}
	for _, other := range slices.AppendSeq(slices.Clone(w.Pulled), maps.Keys(w.Pulling)) {
		had, err := l.of(ctx, other)
		if err != nil {
			return 0, err
		}
		var bytes int64
		for i := 0; i < min(len(wanted), len(had)) && wanted[i] == had[i]; i++ {
			bytes += wanted[i].Size
		}
		most = max(most, bytes)
	}
	return most, nil
}
