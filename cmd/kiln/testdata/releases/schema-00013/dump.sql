SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.audit_purge(most integer) RETURNS bigint
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    with purged as (
        delete from audit
        where id = any (array(select id from audit order by id limit most))
          and time < now() - (select retention from audit_policy)
        returning 1
    )
    select count(*) from purged
$$;
CREATE FUNCTION public.audit_refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
begin
    if tg_op = 'DELETE' and old.time < now() - (select retention from audit_policy) then
        return old;
    end if;
    raise exception 'the audit log is append-only' using errcode = 'insufficient_privilege';
end
$$;
CREATE FUNCTION public.time_ordered_id() RETURNS uuid
    LANGUAGE sql
    RETURN (encode(set_bit(set_bit(OVERLAY(uuid_send(gen_random_uuid()) PLACING SUBSTRING(int8send(((EXTRACT(epoch FROM clock_timestamp()) * (1000)::numeric))::bigint) FROM 3) FROM 1 FOR 6), (52)::bigint, 1), (53)::bigint, 1), 'hex'::text))::uuid;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.activity (
    tenant_id integer NOT NULL,
    "time" timestamp with time zone NOT NULL,
    queued bigint NOT NULL,
    running bigint NOT NULL,
    finished bigint NOT NULL,
    day date NOT NULL,
    day_jobs bigint NOT NULL
);
CREATE TABLE public.alerts (
    tenant_id integer NOT NULL,
    cause text NOT NULL,
    raised_at timestamp with time zone NOT NULL
);
CREATE TABLE public.api_keys (
    id text NOT NULL,
    tenant_id integer NOT NULL,
    name text NOT NULL,
    hash bytea NOT NULL,
    scopes text[] NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    revoked_at timestamp with time zone
);
CREATE TABLE public.artifacts (
    job_id uuid NOT NULL,
    path_hash bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.audit (
    id bigint NOT NULL,
    "time" timestamp with time zone DEFAULT now() NOT NULL,
    job_id uuid,
    batch_id uuid,
    tenant_id integer,
    attempt integer DEFAULT 0 NOT NULL,
    kind text NOT NULL,
    actor text NOT NULL,
    detail json
);
ALTER TABLE public.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.audit_policy (
    singleton boolean DEFAULT true NOT NULL,
    retention interval NOT NULL,
    CONSTRAINT audit_policy_retention_check CHECK ((retention > '00:00:00'::interval)),
    CONSTRAINT audit_policy_singleton_check CHECK (singleton)
);
CREATE TABLE public.batches (
    id uuid NOT NULL,
    tenant_id integer NOT NULL,
    name bytea NOT NULL,
    total integer NOT NULL,
    done integer DEFAULT 0 NOT NULL,
    tally jsonb DEFAULT '{}'::jsonb NOT NULL,
    wall_ms bigint DEFAULT 0 NOT NULL,
    cpu_ms bigint DEFAULT 0 NOT NULL,
    lanes uuid[] NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone,
    expired boolean DEFAULT false NOT NULL,
    webhook_url text,
    CONSTRAINT batches_check CHECK ((done <= total))
)
WITH (fillfactor='70');
CREATE TABLE public.blob_chunks (
    blob_id bigint NOT NULL,
    "position" integer NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.blobs (
    tenant_id integer NOT NULL,
    digest text NOT NULL,
    id bigint NOT NULL,
    size bigint NOT NULL,
    used_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.blobs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.blobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.deliveries (
    id uuid DEFAULT public.time_ordered_id() NOT NULL,
    tenant_id integer NOT NULL,
    type text NOT NULL,
    url text NOT NULL,
    job_id uuid,
    batch_id uuid,
    data json,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    receiver bigint GENERATED ALWAYS AS (((hashtextextended(lower("substring"(url, '^[^/]*//[^/?#]*'::text)), (tenant_id)::bigint) & (~ (63)::bigint)) | ((hashtext("substring"(url, '^[^?#]*'::text)) & 63))::bigint)) STORED NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL,
    next_at timestamp with time zone DEFAULT now(),
    fence integer DEFAULT 0 NOT NULL,
    tries integer DEFAULT 0 NOT NULL,
    wanted_at timestamp with time zone DEFAULT now() NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    history jsonb DEFAULT '[]'::jsonb NOT NULL,
    CONSTRAINT deliveries_check CHECK (((next_at IS NOT NULL) = (state = 'pending'::text))),
    CONSTRAINT deliveries_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'delivered'::text, 'failed'::text])))
)
WITH (autovacuum_vacuum_scale_factor='0.02');
CREATE TABLE public.dispatch (
    singleton boolean DEFAULT true NOT NULL,
    round bigint NOT NULL,
    CONSTRAINT dispatch_singleton_check CHECK (singleton)
);
CREATE TABLE public.gone_webhooks (
    tenant_id integer NOT NULL,
    url_hash bytea NOT NULL,
    gone_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.idempotency_keys (
    tenant_id integer NOT NULL,
    key_hash bytea NOT NULL,
    request_hash bytea NOT NULL,
    target uuid NOT NULL
);
CREATE TABLE public.incidents (
    "time" timestamp with time zone DEFAULT now() NOT NULL,
    job_id uuid NOT NULL,
    tenant_id integer NOT NULL,
    count integer NOT NULL,
    cause text NOT NULL
);
CREATE TABLE public.jobs (
    id uuid NOT NULL,
    tenant_id integer NOT NULL,
    "position" integer NOT NULL,
    batch_id uuid,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    name bytea NOT NULL,
    metadata bytea,
    spec bytea NOT NULL,
    kind text DEFAULT 'job'::text NOT NULL
);
CREATE TABLE public.results (
    job_id uuid NOT NULL,
    batch_id uuid,
    finish_order integer,
    attempts integer NOT NULL,
    finished_at timestamp with time zone DEFAULT now() NOT NULL,
    size bigint NOT NULL,
    status text NOT NULL,
    verdict text NOT NULL,
    worker text NOT NULL,
    outcome bytea NOT NULL,
    stdout bytea NOT NULL,
    stderr bytea NOT NULL,
    cases bytea
);
CREATE TABLE public.tenants (
    id integer NOT NULL,
    name text NOT NULL,
    isolation text NOT NULL,
    max_limits jsonb DEFAULT '{}'::jsonb NOT NULL,
    max_queued integer DEFAULT 0 NOT NULL,
    max_running integer DEFAULT 0 NOT NULL,
    allow_redis boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    webhook_secret bytea DEFAULT (uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())) NOT NULL,
    network_allow text[] DEFAULT '{}'::text[] NOT NULL,
    deny_root boolean DEFAULT false NOT NULL,
    max_snapshots integer DEFAULT 0 NOT NULL,
    max_snapshot_mb integer DEFAULT 0 NOT NULL,
    CONSTRAINT tenants_max_queued_check CHECK ((max_queued >= 0)),
    CONSTRAINT tenants_max_running_check CHECK ((max_running >= 0)),
    CONSTRAINT tenants_max_snapshot_mb_check CHECK ((max_snapshot_mb >= 0)),
    CONSTRAINT tenants_max_snapshots_check CHECK ((max_snapshots >= 0))
);
CREATE VIEW public.job_results AS
 SELECT j.id AS job_id,
    t.name AS tenant,
    j.batch_id,
    j."position",
    r.finish_order,
        CASE
            WHEN (POSITION(('\x00'::bytea) IN (j.name)) = 0) THEN convert_from(j.name, 'UTF8'::name)
            ELSE encode(j.name, 'escape'::text)
        END AS name,
    (convert_from(j.metadata, 'UTF8'::name))::json AS metadata,
    r.status,
    NULLIF(r.verdict, ''::text) AS verdict,
    r.stdout,
    r.stderr,
    (convert_from(r.outcome, 'UTF8'::name))::json AS outcome,
    r.attempts,
    j.created_at,
    r.finished_at
   FROM ((public.jobs j
     JOIN public.results r ON ((r.job_id = j.id)))
     JOIN public.tenants t ON ((t.id = j.tenant_id)));
CREATE TABLE public.queue (
    job_id uuid NOT NULL,
    lane uuid NOT NULL,
    batch_id uuid,
    tenant_id integer NOT NULL,
    priority smallint NOT NULL,
    gpus smallint NOT NULL,
    cpus double precision NOT NULL,
    memory_bytes bigint NOT NULL,
    isolation text NOT NULL,
    images text NOT NULL,
    route text,
    released_at timestamp with time zone,
    worker text,
    lease_until timestamp with time zone,
    fence integer DEFAULT 0 NOT NULL,
    failures smallint DEFAULT 0 NOT NULL,
    cancelled boolean DEFAULT false NOT NULL,
    stepped boolean DEFAULT false NOT NULL,
    webhook_url text,
    webhook_type text,
    awaited_setup text DEFAULT ''::text NOT NULL,
    disk_bytes bigint DEFAULT 0 NOT NULL,
    phase text,
    expires_at timestamp with time zone,
    CONSTRAINT queue_check CHECK (((worker IS NULL) OR (route IS NOT NULL)))
)
WITH (fillfactor='80', vacuum_truncate='false', autovacuum_vacuum_cost_delay='0', autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000');
CREATE TABLE public.retired_webhook_secrets (
    tenant_id integer NOT NULL,
    secret bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.schema_versions (
    id integer NOT NULL,
    version_id bigint NOT NULL,
    is_applied boolean NOT NULL,
    tstamp timestamp without time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.schema_versions ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.schema_versions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.snapshot_namespace (
    singleton boolean DEFAULT true NOT NULL,
    name uuid DEFAULT gen_random_uuid() NOT NULL,
    CONSTRAINT snapshot_namespace_singleton_check CHECK (singleton)
);
CREATE TABLE public.snapshots (
    id uuid NOT NULL,
    tenant_id integer NOT NULL,
    sandbox_id uuid NOT NULL,
    name bytea NOT NULL,
    store text NOT NULL,
    bytes bigint NOT NULL,
    processes boolean NOT NULL,
    backend text NOT NULL,
    image text NOT NULL,
    inherited bytea NOT NULL,
    secrets jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.steps (
    job_id uuid NOT NULL,
    sandbox_id uuid NOT NULL,
    tenant_id integer NOT NULL,
    turn bigint NOT NULL,
    worker text,
    cancelled boolean DEFAULT false NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000');
ALTER TABLE public.steps ALTER COLUMN turn ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.steps_turn_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tallies (
    counts jsonb NOT NULL
)
WITH (vacuum_truncate='false', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000');
ALTER TABLE public.tenants ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.tenants_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.usage (
    tenant_id integer NOT NULL,
    day date NOT NULL,
    shard smallint NOT NULL,
    jobs bigint NOT NULL,
    wall_ms bigint NOT NULL,
    cpu_ms bigint NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.webhook_policy (
    singleton boolean DEFAULT true NOT NULL,
    allowed cidr[] NOT NULL,
    CONSTRAINT webhook_policy_singleton_check CHECK (singleton)
);
CREATE TABLE public.workers (
    id text NOT NULL,
    profile jsonb NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    lease_until timestamp with time zone NOT NULL
)
WITH (fillfactor='30');
INSERT INTO public.activity VALUES
	(1, '2026-12-29 15:45:10+00', 7, 1, 2, '2026-12-29', 2);
INSERT INTO public.api_keys VALUES
	('h2xh474u7r', 1, 'kiln up', '\x05a32ea64a263ea9857c670cb15e20fcbfec36881e510ae03eb96f7eadc504e7', '{admin}', '2026-12-29 15:45:13.753386+00', NULL),
	('j5khopinzo', 2, 'reader', '\x77d5ca75f8cdca8764667037085cd90ce9680042175b81f4d19bd1ca3c1b0f2e', '{read}', '2026-12-29 15:45:13.866139+00', NULL);
INSERT INTO public.artifacts VALUES
	('01a2c27a-26b5-7aa8-a0d4-9ab0ee9c50c8', '\x4ded5ede517f9a68f95352741cb96a14077590dd13e0347ef06c42a63c9ac8bb', '2026-12-29 15:45:15.152102+00', '\xff0001');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES
	(1, '2026-12-29 15:45:14.808547+00', '01a2c27a-2636-7d2d-8397-1e78779ad170', NULL, 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:364c2662cd40d314cbf31be0a73fc9ff7478900e2e392cb4a26e41ce73396fe6","code":"sha256:c2a522a8ce9d5f0fde261bd77faf83ab9c840393aec825246011fdd7afaee699","language":"python","image":"base"}'),
	(2, '2026-12-29 15:45:14.823666+00', '01a2c27a-2636-7d2d-8397-1e78779ad170', NULL, 1, 1, 'claimed', 'worker:vm-zdwmm7', NULL),
	(3, '2026-12-29 15:45:14.893167+00', '01a2c27a-2636-7d2d-8397-1e78779ad170', NULL, 1, 1, 'sandbox', 'worker:vm-zdwmm7', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:49db9fb1d80e6495e65590667bdf61044e0d9f1cda0b8e8d569a1af11bc5fe05","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":true}'),
	(4, '2026-12-29 15:45:14.894401+00', '01a2c27a-2636-7d2d-8397-1e78779ad170', NULL, 1, 1, 'command', 'worker:vm-zdwmm7', '{"argv":["python3","main.py"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(5, '2026-12-29 15:45:14.913486+00', '01a2c27a-2636-7d2d-8397-1e78779ad170', NULL, 1, 1, 'finished', 'worker:vm-zdwmm7', '{"status":"ok","exit_code":0,"usage":{"queue_ms":16,"start_ms":67,"wall_ms":10,"cpu_ms":11,"peak_memory_bytes":18567168}}'),
	(6, '2026-12-29 15:45:14.933468+00', '01a2c27a-26b5-797a-bb3c-35d47013d0a4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:b810ff836816fecd391ee33ee9a724e004610f15a85f15209348f137977c0573","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","code":"sha256:945eadd832c01a48d6e9f8e5e79bc811a9f64ea987fc004b372e500254d5979e","stdin":"sha256:73475cb40a568e8da8a045ced110137e159f890ac4da883b6b17dc651b3a8049","language":"python","image":"base"}'),
	(7, '2026-12-29 15:45:14.933468+00', '01a2c27a-26b5-799c-a97b-85abfc032f18', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:7142cd05c69e10f2ed42dd6857109fe50788bddcc457cf31de6800dbefee4ddd","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","code":"sha256:a35a0bdcdc9387c8e6ac9d69ad2eaa833bda20ac58ec247fb6fa197f2ba89114","language":"python","image":"base"}'),
	(8, '2026-12-29 15:45:14.933468+00', '01a2c27a-26b5-7aa8-a0d4-9ab0ee9c50c8', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:8f7c9ce92d9daa87b43309c116968b80641faabb2d252736e1275539a6a82df9","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","code":"sha256:4ae6ef8f526e6e3cb4800b99b883ec4809db24bfd59d5da548a7798f8464cb29","stdin":"sha256:942e1e2a66a427b6551732f758bc314f22b9cdec9365a3425c9184de299392b5","language":"bash","image":"base"}'),
	(9, '2026-12-29 15:45:14.933468+00', '01a2c27a-26b5-7acc-9eb3-3925fad34b61', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:946bf771174a7e548d9187c930bbf18e2074c46d056ffa7ee6f70dd16afa43f6","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","code":"sha256:8bd9d197c6bc4ee6fd0cf64e6d928b12964689c513cb56a81616943481684964","language":"python","image":"base"}'),
	(10, '2026-12-29 15:45:14.933468+00', '01a2c27a-26b5-7aea-8d3d-578abd57a2c2', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:9fbab435c9b6a9a55b5bda0e28e0aaf459f277cab10102938ad216f25b152d64","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","code":"sha256:b1813a8c3fcd164b82a27d5b8a335cb01d433626ecd3cda8290e09ddda66ddcf","language":"python","image":"base"}'),
	(11, '2026-12-29 15:45:14.933468+00', '01a2c27a-26b5-7b10-9de7-fd5fbe1825c2', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:929af9a9570b70e6dc365d37b92ee0eabf2f7950247758fcfbbba2a52cc73e28","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","language":"python","image":"base"}'),
	(12, '2026-12-29 15:45:14.933468+00', '01a2c27a-26b5-7b23-99e4-704b8fd63b0b', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:5e9fb9e5c2ca93c0bf883196a9c4048515a67bca4b770ce434e3acca1f1c357b","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","code":"sha256:788bdb9a6f06ea526531a1a52744d779cf03dd649b7053d6dafbd4978a622260","language":"python","image":"base"}'),
	(13, '2026-12-29 15:45:14.933468+00', '01a2c27a-26b5-7b35-9054-e86cd283c3d1', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:627325d8bc7fd9d3ed89434e4751fd9986d5d85dfa1ade305735710471b07ce4","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","language":"python","image":"base"}'),
	(14, '2026-12-29 15:45:14.933468+00', '01a2c27a-26b5-7b47-bb46-635f20a73cf4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:487a1d768275d74edc0be0ed7196695203880fd964b559c21afe5bc1da7f15c1","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","language":"python","image":"base"}'),
	(15, '2026-12-29 15:45:14.943929+00', '01a2c27a-26b5-799c-a97b-85abfc032f18', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'claimed', 'worker:vm-zdwmm7', NULL),
	(16, '2026-12-29 15:45:14.966852+00', '01a2c27a-26b5-797a-bb3c-35d47013d0a4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'claimed', 'worker:vm-zdwmm7', NULL),
	(17, '2026-12-29 15:45:14.948152+00', '01a2c27a-26b5-799c-a97b-85abfc032f18', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'sandbox', 'worker:vm-zdwmm7', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:49db9fb1d80e6495e65590667bdf61044e0d9f1cda0b8e8d569a1af11bc5fe05","memory_mb":2048,"pids":256,"pooled":true,"purpose":"run","warm":true}'),
	(18, '2026-12-29 15:45:14.951936+00', '01a2c27a-26b5-799c-a97b-85abfc032f18', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'command', 'worker:vm-zdwmm7', '{"argv":["python3","main.py"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(19, '2026-12-29 15:45:14.971454+00', '01a2c27a-26b5-799c-a97b-85abfc032f18', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'finished', 'worker:vm-zdwmm7', '{"status":"ok","verdict":"failed","exit_code":0,"usage":{"queue_ms":13,"start_ms":3,"wall_ms":10,"cpu_ms":12,"peak_memory_bytes":18567168}}'),
	(20, '2026-12-29 15:45:15.087118+00', '01a2c27a-26b5-7aa8-a0d4-9ab0ee9c50c8', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'claimed', 'worker:vm-zdwmm7', NULL),
	(21, '2026-12-29 15:45:15.073017+00', '01a2c27a-26b5-797a-bb3c-35d47013d0a4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'sandbox', 'worker:vm-zdwmm7', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:49db9fb1d80e6495e65590667bdf61044e0d9f1cda0b8e8d569a1af11bc5fe05","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":true}'),
	(22, '2026-12-29 15:45:15.074485+00', '01a2c27a-26b5-797a-bb3c-35d47013d0a4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'command', 'worker:vm-zdwmm7', '{"argv":["python3","main.py"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(23, '2026-12-29 15:45:15.093196+00', '01a2c27a-26b5-797a-bb3c-35d47013d0a4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'finished', 'worker:vm-zdwmm7', '{"status":"ok","verdict":"passed","exit_code":0,"usage":{"queue_ms":35,"start_ms":105,"wall_ms":8,"cpu_ms":11,"peak_memory_bytes":18567168}}'),
	(24, '2026-12-29 15:45:15.08895+00', '01a2c27a-26b5-7aa8-a0d4-9ab0ee9c50c8', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'sandbox', 'worker:vm-zdwmm7', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:49db9fb1d80e6495e65590667bdf61044e0d9f1cda0b8e8d569a1af11bc5fe05","memory_mb":2048,"pids":256,"pooled":true,"purpose":"run","warm":false}'),
	(25, '2026-12-29 15:45:15.090838+00', '01a2c27a-26b5-7aa8-a0d4-9ab0ee9c50c8', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'command', 'worker:vm-zdwmm7', '{"argv":["bash","main.sh"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(26, '2026-12-29 15:45:15.152102+00', '01a2c27a-26b5-7aa8-a0d4-9ab0ee9c50c8', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'finished', 'worker:vm-zdwmm7', '{"status":"ok","exit_code":0,"usage":{"queue_ms":154,"start_ms":1,"wall_ms":55,"cpu_ms":44,"peak_memory_bytes":13848576}}'),
	(27, '2026-12-29 15:45:15.154395+00', '01a2c27a-26b5-7acc-9eb3-3925fad34b61', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'claimed', 'worker:vm-zdwmm7', NULL),
	(28, '2026-12-29 15:45:15.159441+00', '01a2c27a-26b5-7aea-8d3d-578abd57a2c2', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'claimed', 'worker:vm-zdwmm7', NULL),
	(63, '2026-12-29 15:45:16.897816+00', '01a2c27a-2df0-7601-bfda-8b52846c78d8', NULL, 1, 1, 'cancel_requested', 'key:h2xh474u7r', NULL),
	(29, '2026-12-29 15:45:15.159181+00', '01a2c27a-26b5-7acc-9eb3-3925fad34b61', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'sandbox', 'worker:vm-zdwmm7', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:49db9fb1d80e6495e65590667bdf61044e0d9f1cda0b8e8d569a1af11bc5fe05","memory_mb":2048,"pids":256,"pooled":true,"purpose":"run","warm":true}'),
	(30, '2026-12-29 15:45:15.166059+00', '01a2c27a-26b5-7acc-9eb3-3925fad34b61', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'command', 'worker:vm-zdwmm7', '{"argv":["python3","main.py"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":2,"user":"job","wall_seconds":30}'),
	(31, '2026-12-29 15:45:15.286835+00', '01a2c27a-26b5-7acc-9eb3-3925fad34b61', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'finished', 'worker:vm-zdwmm7', '{"status":"runtime_error","verdict":"failed","exit_code":1,"usage":{"queue_ms":223,"start_ms":9,"wall_ms":111,"cpu_ms":105,"peak_memory_bytes":17883136}}'),
	(32, '2026-12-29 15:45:15.299761+00', '01a2c27a-26b5-7b10-9de7-fd5fbe1825c2', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'claimed', 'worker:vm-zdwmm7', NULL),
	(33, '2026-12-29 15:45:15.301445+00', '01a2c27a-26b5-7aea-8d3d-578abd57a2c2', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'sandbox', 'worker:vm-zdwmm7', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:49db9fb1d80e6495e65590667bdf61044e0d9f1cda0b8e8d569a1af11bc5fe05","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":true}'),
	(34, '2026-12-29 15:45:15.304926+00', '01a2c27a-26b5-7aea-8d3d-578abd57a2c2', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'command', 'worker:vm-zdwmm7', '{"argv":["python3","main.py"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(35, '2026-12-29 15:45:15.329492+00', '01a2c27a-26b5-7aea-8d3d-578abd57a2c2', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'finished', 'worker:vm-zdwmm7', '{"status":"ok","verdict":"passed","usage":{"queue_ms":352,"start_ms":16,"wall_ms":21,"cpu_ms":20,"peak_memory_bytes":18567168}}'),
	(36, '2026-12-29 15:45:15.340488+00', '01a2c27a-26b5-7b23-99e4-704b8fd63b0b', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'claimed', 'worker:vm-zdwmm7', NULL),
	(37, '2026-12-29 15:45:15.421861+00', '01a2c27a-26b5-7b10-9de7-fd5fbe1825c2', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'sandbox', 'worker:vm-zdwmm7', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:49db9fb1d80e6495e65590667bdf61044e0d9f1cda0b8e8d569a1af11bc5fe05","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":false}'),
	(38, '2026-12-29 15:45:15.424928+00', '01a2c27a-26b5-7b10-9de7-fd5fbe1825c2', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'command', 'worker:vm-zdwmm7', '{"argv":["cp","in.xml","out.xml"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(39, '2026-12-29 15:45:15.463482+00', '01a2c27a-26b5-7b10-9de7-fd5fbe1825c2', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'finished', 'worker:vm-zdwmm7', '{"status":"ok","verdict":"failed","exit_code":0,"usage":{"queue_ms":394,"start_ms":92,"wall_ms":30,"cpu_ms":27,"peak_memory_bytes":15405056}}'),
	(40, '2026-12-29 15:45:15.471785+00', '01a2c27a-26b5-7b35-9054-e86cd283c3d1', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'claimed', 'worker:vm-zdwmm7', NULL),
	(41, '2026-12-29 15:45:15.460778+00', '01a2c27a-26b5-7b23-99e4-704b8fd63b0b', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'sandbox', 'worker:vm-zdwmm7', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:49db9fb1d80e6495e65590667bdf61044e0d9f1cda0b8e8d569a1af11bc5fe05","memory_mb":2048,"pids":256,"pooled":true,"purpose":"run","warm":true}'),
	(42, '2026-12-29 15:45:15.46308+00', '01a2c27a-26b5-7b23-99e4-704b8fd63b0b', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'command', 'worker:vm-zdwmm7', '{"argv":["python3","main.py"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(43, '2026-12-29 15:45:15.478072+00', '01a2c27a-26b5-7b23-99e4-704b8fd63b0b', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'finished', 'worker:vm-zdwmm7', '{"status":"runtime_error","signal":"SIGABRT","usage":{"queue_ms":526,"start_ms":2,"wall_ms":7,"cpu_ms":9,"peak_memory_bytes":18567168}}'),
	(44, '2026-12-29 15:45:15.485713+00', '01a2c27a-26b5-7b47-bb46-635f20a73cf4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'claimed', 'worker:vm-zdwmm7', NULL),
	(45, '2026-12-29 15:45:15.602753+00', '01a2c27a-26b5-7b35-9054-e86cd283c3d1', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'sandbox', 'worker:vm-zdwmm7', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:49db9fb1d80e6495e65590667bdf61044e0d9f1cda0b8e8d569a1af11bc5fe05","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":false}'),
	(46, '2026-12-29 15:45:15.604932+00', '01a2c27a-26b5-7b35-9054-e86cd283c3d1', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'command', 'worker:vm-zdwmm7', '{"argv":["yes"],"cpu_seconds":30,"dir":"/work","output_bytes":8,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(47, '2026-12-29 15:45:15.679739+00', '01a2c27a-26b5-7b35-9054-e86cd283c3d1', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'killed', 'worker:vm-zdwmm7', '{"purpose":"run","reason":"output_limit","wall_ms":48}'),
	(48, '2026-12-29 15:45:15.681818+00', '01a2c27a-26b5-7b35-9054-e86cd283c3d1', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'finished', 'worker:vm-zdwmm7', '{"status":"output_limit","signal":"SIGKILL","usage":{"queue_ms":542,"start_ms":128,"wall_ms":48,"cpu_ms":25,"peak_memory_bytes":13942784}}'),
	(49, '2026-12-29 15:45:15.871253+00', '01a2c27a-26b5-7b47-bb46-635f20a73cf4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'sandbox', 'worker:vm-zdwmm7', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:49db9fb1d80e6495e65590667bdf61044e0d9f1cda0b8e8d569a1af11bc5fe05","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":false}'),
	(50, '2026-12-29 15:45:15.872906+00', '01a2c27a-26b5-7b47-bb46-635f20a73cf4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'command', 'worker:vm-zdwmm7', '{"argv":["sleep","60"],"cpu_seconds":0.1,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":0.1}'),
	(51, '2026-12-29 15:45:15.983785+00', '01a2c27a-26b5-7b47-bb46-635f20a73cf4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'killed', 'worker:vm-zdwmm7', '{"purpose":"run","reason":"wall_limit","wall_ms":108}'),
	(52, '2026-12-29 15:45:15.985029+00', '01a2c27a-26b5-7b47-bb46-635f20a73cf4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, 'finished', 'worker:vm-zdwmm7', '{"status":"timeout","signal":"SIGKILL","usage":{"queue_ms":747,"start_ms":191,"wall_ms":108,"cpu_ms":17,"peak_memory_bytes":16846848}}'),
	(53, '2026-12-29 15:45:16.777475+00', NULL, NULL, 1, 0, 'webhook_secret_rotated', 'key:h2xh474u7r', '{"overlap_seconds" : 0}'),
	(54, '2026-12-29 15:45:16.785521+00', '01a2c27a-2df0-7601-bfda-8b52846c78d8', NULL, 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:1fdf3f8629fc8a692ddad671898ba38a42405fbe5d2c5792dbae2179b9081c1f","image":"base"}'),
	(55, '2026-12-29 15:45:16.789591+00', '01a2c27a-2df0-7601-bfda-8b52846c78d8', NULL, 1, 1, 'claimed', 'worker:vm-zdwmm7', NULL),
	(56, '2026-12-29 15:45:16.796811+00', '01a2c27a-2dfb-7ed3-8223-c6b583a810a5', NULL, 1, 0, 'submitted', 'key:h2xh474u7r', '{"job": "sha256:f2bf7382b0fe5fc685164572d3465c42cca1726eade502b0e2684e8aad6dc5cb", "image": "base", "sandbox": "01a2c27a-2df0-7601-bfda-8b52846c78d8"}'),
	(57, '2026-12-29 15:45:16.796811+00', '01a2c27a-2df0-7601-bfda-8b52846c78d8', NULL, 1, 0, 'step', 'key:h2xh474u7r', '{"job": "sha256:f2bf7382b0fe5fc685164572d3465c42cca1726eade502b0e2684e8aad6dc5cb", "step": "01a2c27a-2dfb-7ed3-8223-c6b583a810a5", "image": "base"}'),
	(58, '2026-12-29 15:45:16.860557+00', '01a2c27a-2dfb-7ed3-8223-c6b583a810a5', NULL, 1, 1, 'sandbox', 'worker:vm-zdwmm7', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:49db9fb1d80e6495e65590667bdf61044e0d9f1cda0b8e8d569a1af11bc5fe05","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":false}'),
	(59, '2026-12-29 15:45:16.860557+00', '01a2c27a-2df0-7601-bfda-8b52846c78d8', NULL, 1, 1, 'sandbox', 'worker:vm-zdwmm7', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:49db9fb1d80e6495e65590667bdf61044e0d9f1cda0b8e8d569a1af11bc5fe05","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":false}'),
	(60, '2026-12-29 15:45:16.868229+00', '01a2c27a-2dfb-7ed3-8223-c6b583a810a5', NULL, 1, 1, 'command', 'worker:vm-zdwmm7', '{"argv":["echo","step"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(61, '2026-12-29 15:45:16.868229+00', '01a2c27a-2df0-7601-bfda-8b52846c78d8', NULL, 1, 1, 'command', 'worker:vm-zdwmm7', '{"argv":["echo","step"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(62, '2026-12-29 15:45:16.891225+00', '01a2c27a-2dfb-7ed3-8223-c6b583a810a5', NULL, 1, 1, 'finished', 'worker:vm-zdwmm7', '{"status":"ok","exit_code":0,"usage":{"queue_ms":70,"start_ms":0,"wall_ms":16,"cpu_ms":20,"peak_memory_bytes":14086144}}'),
	(64, '2026-12-29 15:45:16.906478+00', '01a2c27a-2df0-7601-bfda-8b52846c78d8', NULL, 1, 1, 'finished', 'worker:vm-zdwmm7', '{"status":"ok","usage":{"queue_ms":5,"start_ms":69,"wall_ms":38,"cpu_ms":20,"peak_memory_bytes":14086144}}'),
	(65, '2026-12-29 15:45:16.969279+00', '01a2c27a-2ea9-7645-a77d-6ac0a422a78c', '01a2c27a-2ea9-7391-b1eb-180727e20d2a', 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:a253c2780d1b54b24089999e34cd88137159ef4a5981bfbe6f407348ef199455","code":"sha256:433edeaa7e0deca68a42c2cf6d50f29f539332e0410cf7f96cdcea8a445d2c60","stdin":"sha256:4c7bbfcf066603b14d07fcf1ef4b853ba2b0930a49bf381264bbadac9001da68","language":"bash","image":"base"}'),
	(66, '2026-12-29 15:45:16.969279+00', '01a2c27a-2ea9-7668-a9c8-965a950c0faa', '01a2c27a-2ea9-7391-b1eb-180727e20d2a', 1, 0, 'submitted', 'key:h2xh474u7r', '{"job":"sha256:aa8c9f87e8b33e4afc8de3c746614f37d4d592014509f2be388453ae11ca2f02","image":"base"}'),
	(67, '2026-12-29 15:45:16.979665+00', '01a2c27a-2ea9-7668-a9c8-965a950c0faa', '01a2c27a-2ea9-7391-b1eb-180727e20d2a', 1, 0, 'cancel_requested', 'key:h2xh474u7r', '{}'),
	(68, '2026-12-29 15:45:16.979665+00', '01a2c27a-2ea9-7668-a9c8-965a950c0faa', '01a2c27a-2ea9-7391-b1eb-180727e20d2a', 1, 0, 'finished', 'key:h2xh474u7r', '{"status":"cancelled"}');
INSERT INTO public.audit_policy VALUES
	(true, '365 days');
INSERT INTO public.batches VALUES
	('01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, '\x766172696564', 9, 9, '{"ok/": 1, "timeout/": 1, "ok/failed": 2, "ok/passed": 2, "output_limit/": 1, "runtime_error/": 1, "runtime_error/failed": 1}', 398, 270, '{ac6d38a8-a2c2-7a26-b548-076951f201fc,bb70e773-a2c2-7a26-b5d3-d822513cf354}', '2026-12-29 15:45:14.933468+00', '2026-12-29 15:45:15.985029+00', false, 'http://127.0.0.1:44891'),
	('01a2c27a-2ea9-7391-b1eb-180727e20d2a', 1, '\x756e66696e6973686564', 2, 1, '{"cancelled/": 1}', 0, 0, '{ac6d38a8-a2c2-7a2e-a99b-b20abd1a08ec}', '2026-12-29 15:45:16.969279+00', NULL, false, NULL);
INSERT INTO public.blob_chunks VALUES
	(1, 0, '\x66726f6d206120626c6f620a');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES
	(1, 'sha256:4c7bbfcf066603b14d07fcf1ef4b853ba2b0930a49bf381264bbadac9001da68', 1, 12, '2026-12-29 15:45:16.964748+00');
INSERT INTO public.deliveries VALUES
	('01a2c27a-2ad3-7aec-aa24-7b4a57f74075', 1, 'batch.done', 'http://127.0.0.1:44891', NULL, '01a2c27a-26b5-75f5-aac8-a16d8630262d', NULL, '2026-12-29 15:45:15.985029+00', DEFAULT, 'delivered', NULL, 2, 1, '2026-12-29 15:45:15.985029+00', 0, '[{"try": 1, "time": "2026-12-29T15:45:15.991223868Z", "status": 200, "duration_ms": 1}]'),
	('01a2c27a-275c-7154-9165-1b7efe5550de', 1, 'job.done', 'http://127.0.0.1:44891', '01a2c27a-26b5-797a-bb3c-35d47013d0a4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', NULL, '2026-12-29 15:45:15.093196+00', DEFAULT, 'delivered', NULL, 4, 2, '2026-12-29 15:45:15.093196+00', 1, '[{"try": 1, "time": "2026-12-29T15:45:15.11409003Z", "error": "the receiver answered 503", "status": 503, "duration_ms": 3}, {"try": 2, "time": "2026-12-29T15:45:16.748434195Z", "status": 200, "duration_ms": 1}]');
INSERT INTO public.dispatch VALUES
	(true, 12);
INSERT INTO public.idempotency_keys VALUES
	(1, '\x200651a8b2d5912f692db89468a7d47d86a3ed6844f48f1b15f2be1d9c9a7e5e', '\x364c2662cd40d314cbf31be0a73fc9ff7478900e2e392cb4a26e41ce73396fe6', '01a2c27a-2636-7d2d-8397-1e78779ad170'),
	(1, '\x60802c9dbfa2dee14f34881889e3afcf8558e95f78d3ffedbd7d3f8eb1e7596a', '\x1fdf3f8629fc8a692ddad671898ba38a42405fbe5d2c5792dbae2179b9081c1f', '01a2c27a-2df0-7601-bfda-8b52846c78d8'),
	(1, '\x21ceee84d795403b18c5a03620eb98cf221fd7f78bd9739ebeedec679c47a943', '\xf2bf7382b0fe5fc685164572d3465c42cca1726eade502b0e2684e8aad6dc5cb', '01a2c27a-2dfb-7ed3-8223-c6b583a810a5'),
	(1, '\x9b569cd062350ef2205068fc6eab4dee71ba9dc7d7855ce4815fde7aee7f5787', '\x3a3835a7f5171c7946b75364b94d1da47326e7ea20e8b9ae3a6350cd32696a96', '01a2c27a-2ea9-7391-b1eb-180727e20d2a');
INSERT INTO public.incidents VALUES
	('2026-12-29 15:45:15.681818+00', '01a2c27a-26b5-7b35-9054-e86cd283c3d1', 1, 1, 'kills'),
	('2026-12-29 15:45:15.985029+00', '01a2c27a-26b5-7b47-bb46-635f20a73cf4', 1, 1, 'timeouts');
INSERT INTO public.jobs VALUES
	('01a2c27a-2636-7d2d-8397-1e78779ad170', 1, 0, NULL, '2026-12-29 15:45:14.808547+00', '\x7265706561746564', '\x7b227461736b223a377d', '\x7b226c616e6775616765223a22707974686f6e222c22636f6465223a227072696e742827c3a92729222c22696d616765223a2262617365222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job'),
	('01a2c27a-26b5-797a-bb3c-35d47013d0a4', 1, 0, '01a2c27a-26b5-75f5-aac8-a16d8630262d', '2026-12-29 15:45:14.933468+00', '\x7269676874', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6465223a227072696e7428696e707574282929222c22696d616765223a2262617365222c22737464696e223a223432222c2265787065637465645f7374646f7574223a223432222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72222c22776562686f6f6b223a7b2275726c223a22687474703a2f2f3132372e302e302e313a3434383931227d7d', 'job'),
	('01a2c27a-26b5-799c-a97b-85abfc032f18', 1, 1, '01a2c27a-26b5-75f5-aac8-a16d8630262d', '2026-12-29 15:45:14.933468+00', '\x77726f6e67006e616d65', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6465223a227072696e7428312e3529222c22696d616765223a2262617365222c2265787065637465645f7374646f7574223a2232222c22746f6c6572616e6365223a302e312c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72222c227072696f72697479223a2268696768227d', 'job'),
	('01a2c27a-26b5-7aa8-a0d4-9ab0ee9c50c8', 1, 2, '01a2c27a-26b5-75f5-aac8-a16d8630262d', '2026-12-29 15:45:14.933468+00', '\x62696e617279', NULL, '\x7b226c616e6775616765223a2262617368222c22636f6465223a2274656520276f757420c3a92e62696e273b207072696e746620275c5c78666527203e2632222c22696d616765223a2262617365222c22737464696e223a7b22626173653634223a222f774142227d2c22636f6c6c656374223a5b222a2e62696e225d2c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job'),
	('01a2c27a-26b5-7acc-9eb3-3925fad34b61', 1, 3, '01a2c27a-26b5-75f5-aac8-a16d8630262d', '2026-12-29 15:45:14.933468+00', '\x6361736573', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6465223a227072696e74283130202f2f20696e7428696e70757428292929222c22696d616765223a2262617365222c226361736573223a5b7b226e616d65223a2261222c22737464696e223a2235222c2265787065637465645f7374646f7574223a2232227d2c7b22737464696e223a2230222c2265787065637465645f7374646f7574223a22227d5d2c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job'),
	('01a2c27a-26b5-7aea-8d3d-578abd57a2c2', 1, 4, '01a2c27a-26b5-75f5-aac8-a16d8630262d', '2026-12-29 15:45:14.933468+00', '\x66756e6374696f6e', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6465223a2266203d206c616d62646120783a205b782c204e6f6e655d222c22696d616765223a2262617365222c226361736573223a5b7b2263616c6c223a5b315d2c226578706563746564223a5b312c6e756c6c5d7d5d2c22656e7472795f706f696e74223a2266222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job'),
	('01a2c27a-26b5-7b10-9de7-fd5fbe1825c2', 1, 5, '01a2c27a-26b5-75f5-aac8-a16d8630262d', '2026-12-29 15:45:14.933468+00', '\x7265706f7274', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6d6d616e64223a5b226370222c22696e2e786d6c222c226f75742e786d6c225d2c22696d616765223a2262617365222c2266696c6573223a7b22696e2e786d6c223a223c7465737473756974653e3c746573746361736520636c6173736e616d653d276327206e616d653d2774273e3c6661696c757265206d6573736167653d276e6f272f3e3c2f74657374636173653e3c2f7465737473756974653e227d2c226a756e6974223a226f75742e786d6c222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job'),
	('01a2c27a-26b5-7b23-99e4-704b8fd63b0b', 1, 6, '01a2c27a-26b5-75f5-aac8-a16d8630262d', '2026-12-29 15:45:14.933468+00', '\x7369676e616c', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6465223a22696d706f7274206f733b206f732e61626f72742829222c22696d616765223a2262617365222c226f7574707574223a226e6f6e65222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job'),
	('01a2c27a-26b5-7b35-9054-e86cd283c3d1', 1, 7, '01a2c27a-26b5-75f5-aac8-a16d8630262d', '2026-12-29 15:45:14.933468+00', '\x666c6f6f64', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6d6d616e64223a5b22796573225d2c22696d616765223a2262617365222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job'),
	('01a2c27a-26b5-7b47-bb46-635f20a73cf4', 1, 8, '01a2c27a-26b5-75f5-aac8-a16d8630262d', '2026-12-29 15:45:14.933468+00', '\x736c6f77', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6d6d616e64223a5b22736c656570222c223630225d2c22696d616765223a2262617365222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a302e312c226370755f7365636f6e6473223a302e312c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job'),
	('01a2c27a-2df0-7601-bfda-8b52846c78d8', 1, 0, NULL, '2026-12-29 15:45:16.785521+00', '\x68656c64', NULL, '\x7b22696d616765223a2262617365222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a333630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72222c2269646c655f7365636f6e6473223a3330307d', 'sandbox'),
	('01a2c27a-2dfb-7ed3-8223-c6b583a810a5', 1, 0, NULL, '2026-12-29 15:45:16.796811+00', '\x73746570', NULL, '\x7b22636f6d6d616e64223a5b226563686f222c2273746570225d2c22696d616765223a2262617365222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c22636f6d70696c655f6d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'step'),
	('01a2c27a-2ea9-7645-a77d-6ac0a422a78c', 1, 0, '01a2c27a-2ea9-7391-b1eb-180727e20d2a', '2026-12-29 15:45:16.969279+00', '\x', NULL, '\x7b226c616e6775616765223a2262617368222c22636f6465223a226361743b206563686f205c22247b574f52445e5e7d5c22222c22696d616765223a2262617365222c22737464696e223a7b22626c6f62223a227368613235363a34633762626663663036363630336231346430376663663165663462383533626132623039333061343962663338313236346262616461633930303164613638227d2c2273656372657473223a7b22574f5244223a2261657332353667636d3a36363638376161643a73667a4776724c6a4d4f2f69704e436d4c4956365142712b502f72416d693544326a494235496a514c31462f75673d3d227d2c2265787065637465645f7374646f7574223a2266726f6d206120626c6f625c6e5345414c45445c6e222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job'),
	('01a2c27a-2ea9-7668-a9c8-965a950c0faa', 1, 1, '01a2c27a-2ea9-7391-b1eb-180727e20d2a', '2026-12-29 15:45:16.969279+00', '\x63616e63656c6c6564', NULL, '\x7b22636f6d6d616e64223a5b2274727565225d2c22696d616765223a2262617365222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job');
INSERT INTO public.queue VALUES
	('01a2c27a-2ea9-7645-a77d-6ac0a422a78c', 'ac6d38a8-a2c2-7a2e-a99b-b20abd1a08ec', '01a2c27a-2ea9-7391-b1eb-180727e20d2a', 1, 0, 0, 1, 2147483648, 'gvisor', 'base', NULL, NULL, NULL, NULL, 0, 0, false, false, NULL, NULL, '', 0, NULL, NULL);
INSERT INTO public.results VALUES
	('01a2c27a-2636-7d2d-8397-1e78779ad170', NULL, NULL, 1, '2026-12-29 15:45:14.913486+00', 310, 'ok', '', 'vm-zdwmm7', '\x7b22737461747573223a226f6b222c22657869745f636f6465223a302c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a31362c2273746172745f6d73223a36372c2277616c6c5f6d73223a31302c226370755f6d73223a31312c227065616b5f6d656d6f72795f6279746573223a31383536373136387d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a34396462396662316438306536343935653635353930363637626466363130343465306439663163646130623865386435363961316166313162633566653035227d', '\xc3a90a', '\x', NULL),
	('01a2c27a-26b5-799c-a97b-85abfc032f18', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 1, 1, '2026-12-29 15:45:14.971454+00', 390, 'ok', 'failed', 'vm-zdwmm7', '\x7b22737461747573223a226f6b222c2276657264696374223a226661696c6564222c226d657373616765223a22546f6b656e20312c206f6e206c696e6520313a206578706563746564205c22325c222c20676f74205c22312e355c222e222c22657869745f636f6465223a302c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a31332c2273746172745f6d73223a332c2277616c6c5f6d73223a31302c226370755f6d73223a31322c227065616b5f6d656d6f72795f6279746573223a31383536373136387d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a34396462396662316438306536343935653635353930363637626466363130343465306439663163646130623865386435363961316166313162633566653035227d', '\x312e350a', '\x', NULL),
	('01a2c27a-26b5-797a-bb3c-35d47013d0a4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 2, 1, '2026-12-29 15:45:15.093196+00', 329, 'ok', 'passed', 'vm-zdwmm7', '\x7b22737461747573223a226f6b222c2276657264696374223a22706173736564222c22657869745f636f6465223a302c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a33352c2273746172745f6d73223a3130352c2277616c6c5f6d73223a382c226370755f6d73223a31312c227065616b5f6d656d6f72795f6279746573223a31383536373136387d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a34396462396662316438306536343935653635353930363637626466363130343465306439663163646130623865386435363961316166313162633566653035227d', '\x34320a', '\x', NULL),
	('01a2c27a-26b5-7aa8-a0d4-9ab0ee9c50c8', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 3, 1, '2026-12-29 15:45:15.152102+00', 432, 'ok', '', 'vm-zdwmm7', '\x7b22737461747573223a226f6b222c22657869745f636f6465223a302c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3135342c2273746172745f6d73223a312c2277616c6c5f6d73223a35352c226370755f6d73223a34342c227065616b5f6d656d6f72795f6279746573223a31333834383537367d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c22617274696661637473223a5b7b2270617468223a226f757420c3a92e62696e222c2273697a65223a332c22736861323536223a2239343265316532613636613432376236353531373332663735386263333134663232623963646563393336356133343235633931383464653239393339326235227d5d2c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a34396462396662316438306536343935653635353930363637626466363130343465306439663163646130623865386435363961316166313162633566653035227d', '\xff0001', '\xfe', NULL),
	('01a2c27a-26b5-7acc-9eb3-3925fad34b61', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 4, 1, '2026-12-29 15:45:15.286835+00', 1162, 'runtime_error', 'failed', 'vm-zdwmm7', '\x7b22737461747573223a2272756e74696d655f6572726f72222c2276657264696374223a226661696c6564222c226d657373616765223a224361736520323a205468652070726f6772616d20657869746564207769746820636f646520312e222c22657869745f636f6465223a312c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3232332c2273746172745f6d73223a392c2277616c6c5f6d73223a3131312c226370755f6d73223a3130352c227065616b5f6d656d6f72795f6279746573223a31373838333133367d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c2263617365735f706173736564223a312c2263617365735f746f74616c223a322c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a34396462396662316438306536343935653635353930363637626466363130343465306439663163646130623865386435363961316166313162633566653035227d', '\x', '\x', '\x1f8b08000000000004ffa4914d6e1b310c85af42706503429cc98f7f84a2abb627c8aa9d6620cf308e60899a52541cd7b0cf5e783245ea4557e18a9240bdf7f1fd3820bb4868d1a1c1ac4e4b468b698b065f483adf2a5aec5dced4a1417af5dab4a923b4d706b376a9285abca97998ee48042da24195c2ad53ead03eb990c960c96e43680ff8ab50a126e6f10b27da8c879d0b61e8ef6f0cb67d19fabb95c19edcb6891493ec9bf55e29a3ad16cbe56d753b3f1ecde12fc2e0612490c2ea23352492e402e6c9f930c044ca6f9ef0e199a097b41117815ebd52073bafcf702685eaea12bc32efe083e248fd20aea5b56bb73089292b08b5c40aad0b0182cb3ab535037cf381a0c6d92ec976169de7ab7e5fa381e099a032e0193ec5d495409f6b0600e8c5b34eaa6b98cdc0b34e3cf74527d3e9b4e6f3f35b9d4ea7c7c7d3bf55f37792f4c5bff8ec137f3d6fc19ee7694302dd780d4960104bb0dec36f9254f3c7c35bbd87773fff4f788bbbc56abe3c1e7ffe090000ffffc6b1625c81020000'),
	('01a2c27a-26b5-7aea-8d3d-578abd57a2c2', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 5, 1, '2026-12-29 15:45:15.329492+00', 611, 'ok', 'passed', 'vm-zdwmm7', '\x7b22737461747573223a226f6b222c2276657264696374223a22706173736564222c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3335322c2273746172745f6d73223a31362c2277616c6c5f6d73223a32312c226370755f6d73223a32302c227065616b5f6d656d6f72795f6279746573223a31383536373136387d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c2263617365735f706173736564223a312c2263617365735f746f74616c223a312c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a34396462396662316438306536343935653635353930363637626466363130343465306439663163646130623865386435363961316166313162633566653035227d', '\x', '\x', '\x1f8b08000000000004ff34cddd4ac3401404e07799eb739108d6725ea594b0664729dd64e3f9514be9bb4b2dbdfb066698c3156b590805041e25d2a1e86708be69f53407145b71678580bfa798e65e091deef5da339ed34ab387c3729d4bb0423f4a730ad2cb27a1577c2593d3e2d041ee7716cff0535afbf7cb2898b77c78106c2ce769e1d2ed32bd5f820e1df7afbbb771b7bf098c91b6b2420fa3acd9daf176fc0b0000ffff20c41897d4000000'),
	('01a2c27a-26b5-7b10-9de7-fd5fbe1825c2', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 6, 1, '2026-12-29 15:45:15.463482+00', 528, 'ok', 'failed', 'vm-zdwmm7', '\x7b22737461747573223a226f6b222c2276657264696374223a226661696c6564222c226d657373616765223a2231206f662031207465737473206661696c65642c206669727374205c22633a3a745c222e222c22657869745f636f6465223a302c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3339342c2273746172745f6d73223a39322c2277616c6c5f6d73223a33302c226370755f6d73223a32372c227065616b5f6d656d6f72795f6279746573223a31353430353035367d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c227265706f7274223a7b22706173736564223a302c226661696c6564223a312c22736b6970706564223a302c227465737473223a5b7b226964223a22633a3a74222c226e616d65223a2274222c22636c6173736e616d65223a2263222c2266696c65223a22222c226f7574636f6d65223a226661696c6564222c227365636f6e6473223a302c226d657373616765223a226e6f227d5d7d2c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a34396462396662316438306536343935653635353930363637626466363130343465306439663163646130623865386435363961316166313162633566653035227d', '\x', '\x', NULL),
	('01a2c27a-26b5-7b23-99e4-704b8fd63b0b', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 7, 1, '2026-12-29 15:45:15.478072+00', 367, 'runtime_error', '', 'vm-zdwmm7', '\x7b22737461747573223a2272756e74696d655f6572726f72222c226d657373616765223a225468652070726f6772616d2077617320656e64656420627920534947414252542e222c227369676e616c223a2253494741425254222c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3532362c2273746172745f6d73223a322c2277616c6c5f6d73223a372c226370755f6d73223a392c227065616b5f6d656d6f72795f6279746573223a31383536373136387d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a34396462396662316438306536343935653635353930363637626466363130343465306439663163646130623865386435363961316166313162633566653035227d', '\x', '\x', NULL),
	('01a2c27a-26b5-7b35-9054-e86cd283c3d1', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 8, 1, '2026-12-29 15:45:15.681818+00', 416, 'output_limit', '', 'vm-zdwmm7', '\x7b22737461747573223a226f75747075745f6c696d6974222c226d657373616765223a225468652070726f6772616d2077726f7465206d6f7265207468616e203820627974657320746f206f6e652073747265616d20286c696d6974732e6f75747075745f6279746573292e222c227369676e616c223a225349474b494c4c222c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a747275652c227573616765223a7b2271756575655f6d73223a3534322c2273746172745f6d73223a3132382c2277616c6c5f6d73223a34382c226370755f6d73223a32352c227065616b5f6d656d6f72795f6279746573223a31333934323738347d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a34396462396662316438306536343935653635353930363637626466363130343465306439663163646130623865386435363961316166313162633566653035227d', '\x790a790a790a790a', '\x', NULL),
	('01a2c27a-26b5-7b47-bb46-635f20a73cf4', '01a2c27a-26b5-75f5-aac8-a16d8630262d', 9, 1, '2026-12-29 15:45:15.985029+00', 391, 'timeout', '', 'vm-zdwmm7', '\x7b22737461747573223a2274696d656f7574222c226d657373616765223a225468652070726f6772616d2072616e20666f72206d6f7265207468616e20302e31207320286c696d6974732e77616c6c5f7365636f6e6473292e222c227369676e616c223a225349474b494c4c222c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3734372c2273746172745f6d73223a3139312c2277616c6c5f6d73223a3130382c226370755f6d73223a31372c227065616b5f6d656d6f72795f6279746573223a31363834363834387d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a34396462396662316438306536343935653635353930363637626466363130343465306439663163646130623865386435363961316166313162633566653035227d', '\x', '\x', NULL),
	('01a2c27a-2dfb-7ed3-8223-c6b583a810a5', NULL, NULL, 1, '2026-12-29 15:45:16.891225+00', 311, 'ok', '', 'vm-zdwmm7', '\x7b22737461747573223a226f6b222c22657869745f636f6465223a302c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a37302c2273746172745f6d73223a302c2277616c6c5f6d73223a31362c226370755f6d73223a32302c227065616b5f6d656d6f72795f6279746573223a31343038363134347d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a34396462396662316438306536343935653635353930363637626466363130343465306439663163646130623865386435363961316166313162633566653035227d', '\x737465700a', '\x', NULL),
	('01a2c27a-2df0-7601-bfda-8b52846c78d8', NULL, NULL, 1, '2026-12-29 15:45:16.906478+00', 328, 'ok', '', 'vm-zdwmm7', '\x7b22737461747573223a226f6b222c226d657373616765223a225468652073616e64626f782077617320636c6f7365642e222c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a352c2273746172745f6d73223a36392c2277616c6c5f6d73223a33382c226370755f6d73223a32302c227065616b5f6d656d6f72795f6279746573223a31343038363134347d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a34396462396662316438306536343935653635353930363637626466363130343465306439663163646130623865386435363961316166313162633566653035227d', '\x', '\x', NULL),
	('01a2c27a-2ea9-7668-a9c8-965a950c0faa', '01a2c27a-2ea9-7391-b1eb-180727e20d2a', 1, 0, '2026-12-29 15:45:16.979665+00', 217, 'cancelled', '', '', '\x7b22737461747573223a2263616e63656c6c6564222c226d657373616765223a22746865206a6f62207761732063616e63656c6c6564222c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a302c2273746172745f6d73223a302c2277616c6c5f6d73223a302c226370755f6d73223a302c227065616b5f6d656d6f72795f6279746573223a307d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22227d', '\x', '\x', NULL);
INSERT INTO public.schema_versions VALUES
	(1, 0, true, '2026-12-29 15:45:13.551773'),
	(2, 1, true, '2026-12-29 15:45:13.559918'),
	(3, 2, true, '2026-12-29 15:45:13.585397'),
	(4, 3, true, '2026-12-29 15:45:13.630252'),
	(5, 4, true, '2026-12-29 15:45:13.642779'),
	(6, 5, true, '2026-12-29 15:45:13.644183'),
	(7, 6, true, '2026-12-29 15:45:13.650838'),
	(8, 7, true, '2026-12-29 15:45:13.68489'),
	(9, 8, true, '2026-12-29 15:45:13.688817'),
	(10, 9, true, '2026-12-29 15:45:13.695599'),
	(11, 10, true, '2026-12-29 15:45:13.696789'),
	(12, 11, true, '2026-12-29 15:45:13.700401'),
	(13, 12, true, '2026-12-29 15:45:13.701556'),
	(14, 13, true, '2026-12-29 15:45:13.704781');
INSERT INTO public.snapshot_namespace VALUES
	(true, '0d1af524-bc1e-4eb7-b24a-21d444aacd41');
INSERT INTO public.tallies VALUES
	('{"job_attempts/1": 1, "job_run_seconds/10": 1, "job_run_seconds/sum": 10, "job_queue_seconds/50": 1, "sandboxes_total/miss": 1, "job_queue_seconds/sum": 16, "job_start_seconds/100": 1, "job_start_seconds/sum": 67, "jobs_finished_total/ok": 1}'),
	('{"job_attempts/1": 1, "job_run_seconds/10": 1, "job_run_seconds/sum": 10, "job_start_seconds/5": 1, "sandboxes_total/hit": 1, "job_queue_seconds/50": 1, "job_queue_seconds/sum": 13, "job_start_seconds/sum": 3, "verdicts_total/failed": 1, "jobs_finished_total/ok": 1}'),
	('{"job_attempts/1": 1, "job_run_seconds/10": 1, "job_run_seconds/sum": 8, "job_queue_seconds/50": 1, "sandboxes_total/miss": 1, "job_queue_seconds/sum": 35, "job_start_seconds/250": 1, "job_start_seconds/sum": 105, "verdicts_total/passed": 1, "jobs_finished_total/ok": 1}'),
	('{"webhook_tries_total/will_retry": 1}'),
	('{"job_attempts/1": 1, "job_run_seconds/100": 1, "job_run_seconds/sum": 55, "job_start_seconds/1": 1, "sandboxes_total/hit": 1, "job_queue_seconds/250": 1, "job_queue_seconds/sum": 154, "job_start_seconds/sum": 1, "jobs_finished_total/ok": 1}'),
	('{"job_attempts/1": 1, "job_run_seconds/250": 1, "job_run_seconds/sum": 111, "sandboxes_total/hit": 1, "job_start_seconds/10": 1, "job_queue_seconds/250": 1, "job_queue_seconds/sum": 223, "job_start_seconds/sum": 9, "verdicts_total/failed": 1, "jobs_finished_total/runtime_error": 1}'),
	('{"job_attempts/1": 1, "job_run_seconds/25": 1, "job_run_seconds/sum": 21, "job_start_seconds/25": 1, "sandboxes_total/miss": 1, "job_queue_seconds/sum": 352, "job_start_seconds/sum": 16, "verdicts_total/passed": 1, "job_queue_seconds/1000": 1, "jobs_finished_total/ok": 1}'),
	('{"job_attempts/1": 1, "job_run_seconds/50": 1, "job_run_seconds/sum": 30, "sandboxes_total/miss": 1, "job_queue_seconds/sum": 394, "job_start_seconds/100": 1, "job_start_seconds/sum": 92, "verdicts_total/failed": 1, "job_queue_seconds/1000": 1, "jobs_finished_total/ok": 1}'),
	('{"job_attempts/1": 1, "job_run_seconds/10": 1, "job_run_seconds/sum": 7, "job_start_seconds/5": 1, "sandboxes_total/hit": 1, "job_queue_seconds/sum": 526, "job_start_seconds/sum": 2, "job_queue_seconds/1000": 1, "jobs_finished_total/runtime_error": 1}'),
	('{"job_attempts/1": 1, "job_run_seconds/50": 1, "job_run_seconds/sum": 48, "sandboxes_total/miss": 1, "job_queue_seconds/sum": 542, "job_start_seconds/250": 1, "job_start_seconds/sum": 128, "job_queue_seconds/1000": 1, "kills_total/output_limit": 1, "jobs_finished_total/output_limit": 1}'),
	('{"job_attempts/1": 1, "job_run_seconds/250": 1, "job_run_seconds/sum": 108, "sandboxes_total/miss": 1, "job_queue_seconds/sum": 747, "job_start_seconds/250": 1, "job_start_seconds/sum": 191, "job_queue_seconds/1000": 1, "kills_total/wall_limit": 1, "jobs_finished_total/timeout": 1}'),
	('{"webhook_lag_seconds/10": 1, "webhook_lag_seconds/sum": 6, "webhook_tries_total/delivered": 1}'),
	('{"webhook_lag_seconds/sum": 1654, "webhook_lag_seconds/5000": 1, "webhook_tries_total/delivered": 1}'),
	('{"job_run_seconds/25": 1, "job_run_seconds/sum": 16, "job_start_seconds/1": 1, "sandboxes_total/miss": 1, "job_start_seconds/sum": 0, "jobs_finished_total/ok": 1}'),
	('{"job_attempts/1": 1, "job_queue_seconds/10": 1, "job_queue_seconds/sum": 5, "jobs_finished_total/ok": 1}'),
	('{"job_attempts/0": 1, "jobs_finished_total/cancelled": 1}');
INSERT INTO public.tenants OVERRIDING SYSTEM VALUE VALUES
	(2, 'acme', 'gvisor', '{"wall_seconds": 60}', 5, 0, false, '2026-12-29 15:45:13.824085+00', '\x9cf634dc917e4bc085005536831df00e2144fae080be4dc286ad0194e16981d4', '{example.com}', false, 0, 0),
	(1, 'default', 'gvisor', '{}', 0, 0, true, '2026-12-29 15:45:13.559918+00', '\x803e93be1d734c22a71a9ab30257148a4f6bc30bc0fd4a8f9bf6b7144de278a9', '{}', false, 0, 0);
INSERT INTO public.usage VALUES
	(1, '2026-12-29', 22, 2, 63, 55),
	(1, '2026-12-29', 0, 7, 335, 214),
	(1, '2026-12-29', 29, 1, 38, 20),
	(1, '2026-12-29', 30, 2, 10, 12);
INSERT INTO public.webhook_policy VALUES
	(true, '{127.0.0.1/32}');
SELECT pg_catalog.setval('public.audit_id_seq', 68, true);
SELECT pg_catalog.setval('public.blobs_id_seq', 1, true);
SELECT pg_catalog.setval('public.schema_versions_id_seq', 14, true);
SELECT pg_catalog.setval('public.steps_turn_seq', 1, true);
SELECT pg_catalog.setval('public.tenants_id_seq', 2, true);
ALTER TABLE ONLY public.activity
    ADD CONSTRAINT activity_pkey PRIMARY KEY (tenant_id, "time");
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (tenant_id, cause);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.artifacts
    ADD CONSTRAINT artifacts_pkey PRIMARY KEY (job_id, path_hash);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit_policy
    ADD CONSTRAINT audit_policy_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.blob_chunks
    ADD CONSTRAINT blob_chunks_pkey PRIMARY KEY (blob_id, "position");
ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_id_key UNIQUE (id);
ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (tenant_id, digest);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dispatch
    ADD CONSTRAINT dispatch_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.gone_webhooks
    ADD CONSTRAINT gone_webhooks_pkey PRIMARY KEY (tenant_id, url_hash);
ALTER TABLE ONLY public.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (tenant_id, key_hash);
ALTER TABLE ONLY public.idempotency_keys
    ADD CONSTRAINT idempotency_keys_target_key UNIQUE (target);
ALTER TABLE public.jobs
    ADD CONSTRAINT jobs_kind CHECK ((kind = ANY (ARRAY['job'::text, 'sandbox'::text, 'step'::text]))) NOT VALID;
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (job_id);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT results_pkey PRIMARY KEY (job_id);
ALTER TABLE ONLY public.retired_webhook_secrets
    ADD CONSTRAINT retired_webhook_secrets_pkey PRIMARY KEY (tenant_id, secret);
ALTER TABLE ONLY public.schema_versions
    ADD CONSTRAINT schema_versions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.snapshot_namespace
    ADD CONSTRAINT snapshot_namespace_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_pkey PRIMARY KEY (job_id);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_name_key UNIQUE (name);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (tenant_id, day, shard);
ALTER TABLE ONLY public.webhook_policy
    ADD CONSTRAINT webhook_policy_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX artifacts_by_age ON public.artifacts USING btree (created_at);
CREATE INDEX audit_by_job ON public.audit USING btree (job_id) WHERE (job_id IS NOT NULL);
CREATE INDEX audit_by_time ON public.audit USING btree (COALESCE(tenant_id, 0), "time", id);
CREATE INDEX audit_notable ON public.audit USING btree (COALESCE(tenant_id, 0), "time", id) WHERE (kind <> ALL (ARRAY['submitted'::text, 'claimed'::text, 'sandbox'::text, 'command'::text, 'finished'::text]));
CREATE INDEX batches_by_finish ON public.batches USING btree (finished_at) WHERE (finished_at IS NOT NULL);
CREATE INDEX batches_by_tenant ON public.batches USING btree (tenant_id, id);
CREATE INDEX blobs_by_use ON public.blobs USING btree (used_at);
CREATE INDEX deliveries_by_batch ON public.deliveries USING btree (batch_id, id) WHERE (batch_id IS NOT NULL);
CREATE INDEX deliveries_by_job ON public.deliveries USING btree (job_id) WHERE (job_id IS NOT NULL);
CREATE INDEX deliveries_by_kind ON public.deliveries USING btree (tenant_id, state, type, id);
CREATE INDEX deliveries_by_tenant ON public.deliveries USING btree (tenant_id, id);
CREATE INDEX deliveries_pending ON public.deliveries USING btree (receiver, next_at) WHERE (next_at IS NOT NULL);
CREATE INDEX deliveries_settled ON public.deliveries USING btree (wanted_at) WHERE (next_at IS NULL);
CREATE INDEX gone_webhooks_by_age ON public.gone_webhooks USING btree (gone_at);
CREATE INDEX incidents_by_time ON public.incidents USING btree ("time");
CREATE UNIQUE INDEX jobs_by_batch ON public.jobs USING btree (batch_id, "position") WHERE (batch_id IS NOT NULL);
CREATE INDEX jobs_by_tenant ON public.jobs USING btree (tenant_id, id);
CREATE INDEX jobs_sandboxes ON public.jobs USING btree (tenant_id, id) WHERE (kind = 'sandbox'::text);
CREATE INDEX queue_by_tenant ON public.queue USING btree (tenant_id);
CREATE INDEX queue_released ON public.queue USING btree (route) WHERE (route IS NOT NULL);
CREATE INDEX queue_waiting ON public.queue USING btree (lane, job_id) WHERE (route IS NULL);
CREATE UNIQUE INDEX results_by_batch ON public.results USING btree (batch_id, finish_order) WHERE (batch_id IS NOT NULL);
CREATE INDEX results_by_finish ON public.results USING btree (finished_at) WHERE (batch_id IS NULL);
CREATE INDEX snapshots_by_expiry ON public.snapshots USING btree (expires_at);
CREATE INDEX snapshots_by_tenant ON public.snapshots USING btree (tenant_id, id);
CREATE INDEX steps_in_turn ON public.steps USING btree (sandbox_id, turn);
CREATE TRIGGER audit_no_early_delete BEFORE DELETE ON public.audit FOR EACH ROW EXECUTE FUNCTION public.audit_refuse_change();
CREATE TRIGGER audit_no_rewrite BEFORE UPDATE OR TRUNCATE ON public.audit FOR EACH STATEMENT EXECUTE FUNCTION public.audit_refuse_change();
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id);
ALTER TABLE ONLY public.blob_chunks
    ADD CONSTRAINT blob_chunks_blob_id_fkey FOREIGN KEY (blob_id) REFERENCES public.blobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.retired_webhook_secrets
    ADD CONSTRAINT retired_webhook_secrets_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id);
GRANT USAGE ON SCHEMA public TO kiln;
REVOKE ALL ON FUNCTION public.audit_purge(most integer) FROM PUBLIC;
GRANT ALL ON FUNCTION public.audit_purge(most integer) TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.activity TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.alerts TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.api_keys TO kiln;
GRANT SELECT,INSERT,DELETE ON TABLE public.artifacts TO kiln;
GRANT SELECT,INSERT ON TABLE public.audit TO kiln;
GRANT SELECT ON TABLE public.audit_policy TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.batches TO kiln;
GRANT SELECT,INSERT,DELETE ON TABLE public.blob_chunks TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.blobs TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.deliveries TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.dispatch TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.gone_webhooks TO kiln;
GRANT SELECT,INSERT,DELETE ON TABLE public.idempotency_keys TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.incidents TO kiln;
GRANT SELECT,INSERT,DELETE ON TABLE public.jobs TO kiln;
GRANT SELECT,INSERT,DELETE ON TABLE public.results TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.tenants TO kiln;
GRANT SELECT ON TABLE public.job_results TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.queue TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.retired_webhook_secrets TO kiln;
GRANT SELECT ON TABLE public.schema_versions TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.snapshot_namespace TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.snapshots TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.steps TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.tallies TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.usage TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.webhook_policy TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.workers TO kiln;
