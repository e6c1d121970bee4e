package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/kiln/jobs"
)

// Image is an image that is no worker's own. A tenant has built it, or has been allowed to pull it. It never changes.
type Image struct {
	ID     string
	Tenant int32
	// Source is a repository in a registry, or the name that it was built under.
	Source, Digest string
	Manifest       ImageManifest
	Shared         bool
	CreatedAt      time.Time
}

// ImageManifest says what an image is made of.
type ImageManifest struct {
	jobs.ImageConfig
	// Layers are blobs of the image's repository if InRegistry is set, and otherwise objects. The lowest is first.
	Layers     []ImageLayer `json:"layers"`
	InRegistry bool         `json:"in_registry,omitzero"`
	// HasTriggers says that it has ONBUILD instructions.
	HasTriggers bool `json:"has_triggers,omitzero"`
	// Origin says what a built image was made from.
	Origin string `json:"origin,omitzero"`
}

// ImageLayer names one layer.
type ImageLayer struct {
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

// Size returns the bytes of all the layers.
func (m ImageManifest) Size() (size int64) {
	for _, layer := range m.Layers {
		size += layer.Size
	}
	return size
}

// ImageID returns the id that a tenant's image has.
func ImageID(tenant int32, source, digest string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendln(nil, tenant, source, digest)))
}

// Describe returns the image as its users see it.
func (i Image) Describe() jobs.Image {
	return jobs.Image{
		Name: i.Source, Digest: i.Digest, Source: i.Manifest.Origin, Size: i.Manifest.Size(),
		Created: i.CreatedAt.UTC(), Shared: i.Shared, ImageConfig: i.Manifest.ImageConfig,
	}
}

const imageColumns = "i.id, i.tenant_id, i.source, i.digest, i.manifest, i.shared, i.created_at"

// Image returns the image with an id, whichever tenant's it is.
func (s *Store) Image(ctx context.Context, id string) (Image, error) {
	return first(collect(ctx, s.pool, pgx.RowToStructByPos[Image], "select "+imageColumns+" from images i where id = $1", id))
}

// UseImage is like Image, and counts as a use. An image then stays for as long as the jobs that are admitted next are unfinished.
func (s *Store) UseImage(ctx context.Context, id string) (Image, error) {
	// The lock makes a purge that has chosen the image finish first, so that the next statement sees it gone.
	if _, err := s.pool.Exec(ctx, "update images set used_at = now() where id = $1 and used_at < now() - interval '1 minute'", id); err != nil {
		return Image{}, err
	}
	return s.Image(ctx, id)
}

// FindImage returns the built image that has a name for the tenant: its own, or else a shared one.
// With a digest, it returns that version, even if the name has passed to another.
func (s *Store) FindImage(ctx context.Context, tenant int32, name, digest string) (Image, error) {
	if digest != "" {
		return first(collect(ctx, s.pool, pgx.RowToStructByPos[Image], "select "+imageColumns+` from images i
			where source = $2 and digest = $3 and (tenant_id = $1 or shared) order by tenant_id <> $1 limit 1`, tenant, toText(name), toText(digest)))
	}
	return first(collect(ctx, s.pool, pgx.RowToStructByPos[Image], "select "+imageColumns+` from image_names n join images i on i.id = n.image_id
		where n.name = $2 and (n.tenant_id = $1 or shared) order by n.tenant_id <> $1 limit 1`, tenant, toText(name)))
}

// NamedImages returns what FindImage would for every name, in order of name.
func (s *Store) NamedImages(ctx context.Context, tenant int32) ([]Image, error) {
	return collect(ctx, s.pool, pgx.RowToStructByPos[Image], "select distinct on (n.name) "+imageColumns+` from image_names n join images i on i.id = n.image_id
		where n.tenant_id = $1 or shared order by n.name, n.tenant_id <> $1`, tenant)
}

const insertImage = `
	insert into images (id, tenant_id, source, digest, manifest, shared) values ($1, $2, $3, $4, $5, $6)
	on conflict (id) do update set used_at = now(), shared = excluded.shared`

// ImagesAmong returns up to limit of the tenant's images that have one of the ids, most recently used first.
func (s *Store) ImagesAmong(ctx context.Context, tenant int32, ids []string, limit int) ([]Image, error) {
	return collect(ctx, s.pool, pgx.RowToStructByPos[Image],
		"select "+imageColumns+" from images i where id = any ($2) and tenant_id = $1 order by used_at desc, id limit $3", tenant, ids, limit)
}

// AddPulledImage records that a tenant may pull an image.
func (s *Store) AddPulledImage(ctx context.Context, image Image) error {
	_, err := s.pool.Exec(ctx, insertImage, image.ID, image.Tenant, image.Source, image.Digest, image.Manifest, false)
	return err
}

// MaxImageNames is how many named images a tenant may have.
const MaxImageNames = 5000

// ErrTooManyImages means that a tenant has MaxImageNames already.
var ErrTooManyImages = fmt.Errorf("the tenant has the maximum of %d images; remove one", MaxImageNames)

// AddBuiltImage records an image whose layers are objects, and gives it its name. It can be repeated.
// Its error may be ErrTooManyImages, or ErrNotFound if the build has been cancelled or has lost its lease.
func (s *Store) AddBuiltImage(ctx context.Context, worker string, build Lease, image Image) error {
	var objects []string
	for _, layer := range image.Manifest.Layers {
		objects = append(objects, layer.Digest)
	}
	return s.transact(ctx, func(tx pgx.Tx) error {
		// The lock on the tenant keeps concurrent builds from passing the maximum together.
		others, err := first(collect(ctx, tx, pgx.RowTo[int], `
			select (select count(*) from image_names where tenant_id = t.id and name <> $3) from tenants t
			where id = (select tenant_id from queue where job_id = $1 and fence = $2 and not cancelled) for no key update`,
			toUUID(build.JobID), build.Fence, image.Source))
		if err != nil {
			return err
		}
		if others >= MaxImageNames {
			return ErrTooManyImages
		}
		batch := &pgx.Batch{}
		batch.Queue(insertImage, image.ID, image.Tenant, image.Source, image.Digest, image.Manifest, image.Shared)
		batch.Queue("insert into image_objects select $1, unnest($2::text[]) on conflict do nothing", image.ID, objects)
		batch.Queue("insert into image_names values ($1, $2, $3) on conflict (name, tenant_id) do update set image_id = $3", image.Source, image.Tenant, image.ID)
		batch.Queue("insert into audit (tenant_id, job_id, kind, actor, detail) values ($1, $2, $3, $4, json_build_object('image', $5::text, 'shared', $6::boolean))",
			image.Tenant, toUUID(build.JobID), jobs.AuditImageAdded, actorOf(worker), image.Source+"@"+image.Digest, image.Shared)
		return tx.SendBatch(ctx, batch).Close()
	})
}

// RemoveImage takes the name from one of the caller's own images, and returns the image. Jobs that are admitted already keep it.
func (s *Store) RemoveImage(ctx context.Context, caller Caller, name string) (Image, error) {
	return first(collect(ctx, s.pool, pgx.RowToStructByPos[Image], `
		with gone as (delete from image_names where name = $2 and tenant_id = $1 returning image_id),
		unshared as (update images set shared = false where source = $2 and tenant_id = $1 and shared and exists (select from gone)),
		logged as (
			insert into audit (tenant_id, kind, actor, detail)
			select $1, $3, $4, json_build_object('image', source || '@' || digest) from gone join images on id = image_id
		)
		select `+imageColumns+" from gone join images i on i.id = image_id", caller.Tenant.ID, toText(name), jobs.AuditImageRemoved, caller.Actor()))
}
