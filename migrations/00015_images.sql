-- +goose Up

-- An image that a tenant has built, or has been allowed to pull.
create table images (
    -- A hash of the tenant, the source and the digest.
    id         text primary key,
    tenant_id  integer not null,
    -- A repository in a registry, or the name that it was built under.
    source     text not null,
    digest     text not null,
    manifest   jsonb not null,
    -- Every tenant may use it.
    shared     boolean not null default false,
    created_at timestamptz not null default now(),
    used_at    timestamptz not null default now()
);
create index images_by_source on images (source, digest);
create index images_by_use on images (used_at);

-- The layers of a built image.
create table image_objects (
    image_id text not null references images on delete cascade,
    object   text not null references objects,
    primary key (image_id, object)
);
create index image_objects_by_object on image_objects (object);

create table image_names (
    name      text not null,
    tenant_id integer not null,
    image_id  text not null references images,
    primary key (name, tenant_id)
);
create index image_names_by_image on image_names (image_id);

create table registry_logins (
    tenant_id  integer not null references tenants,
    registry   text not null,
    username   text not null,
    -- Encrypted as a job's secrets are.
    password   text not null,
    created_at timestamptz not null default now(),
    primary key (tenant_id, registry)
);

-- Null means all that the operator allows.
alter table tenants add column registry_allow text[];

alter table jobs
    drop constraint jobs_kind,
    add constraint jobs_kind check (kind in ('job', 'sandbox', 'step', 'build')) not valid;
