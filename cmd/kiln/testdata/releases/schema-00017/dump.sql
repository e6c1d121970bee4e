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
    day_jobs bigint NOT NULL,
    cancelled bigint DEFAULT 0 NOT NULL,
    day_cancelled bigint DEFAULT 0 NOT NULL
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
    data bytea NOT NULL,
    object text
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
    traceparent text,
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
    used_at timestamp with time zone DEFAULT now() NOT NULL,
    object text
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
CREATE TABLE public.e2b_sandboxes (
    id uuid NOT NULL,
    tenant_id integer NOT NULL,
    key_id text NOT NULL,
    template text NOT NULL,
    metadata jsonb NOT NULL,
    settings jsonb NOT NULL,
    auto_pause boolean NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    end_at timestamp with time zone NOT NULL,
    phase text DEFAULT 'running'::text NOT NULL,
    held_id uuid NOT NULL,
    snapshot_id uuid,
    pause_id uuid,
    pause_memory boolean,
    due_at timestamp with time zone,
    CONSTRAINT e2b_sandboxes_check CHECK (((snapshot_id IS NOT NULL) = (phase = 'paused'::text))),
    CONSTRAINT e2b_sandboxes_phase_check CHECK ((phase = ANY (ARRAY['running'::text, 'pausing'::text, 'paused'::text])))
);
CREATE TABLE public.e2b_tokens (
    sandbox_id uuid NOT NULL,
    key_id text NOT NULL,
    access text NOT NULL,
    traffic text NOT NULL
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
CREATE TABLE public.image_names (
    name text NOT NULL,
    tenant_id integer NOT NULL,
    image_id text NOT NULL
);
CREATE TABLE public.image_objects (
    image_id text NOT NULL,
    object text NOT NULL
);
CREATE TABLE public.images (
    id text NOT NULL,
    tenant_id integer NOT NULL,
    source text NOT NULL,
    digest text NOT NULL,
    manifest jsonb NOT NULL,
    shared boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    used_at timestamp with time zone DEFAULT now() NOT NULL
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
    kind text DEFAULT 'job'::text NOT NULL,
    traceparent text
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
    cases bytea,
    tests_failed boolean DEFAULT false NOT NULL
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
    registry_allow text[],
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
CREATE TABLE public.objects (
    digest text NOT NULL,
    key text NOT NULL,
    size bigint NOT NULL,
    orphaned_at timestamp with time zone,
    damaged boolean DEFAULT false NOT NULL
);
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
CREATE TABLE public.registry_logins (
    tenant_id integer NOT NULL,
    registry text NOT NULL,
    username text NOT NULL,
    password text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.retired_webhook_secrets (
    tenant_id integer NOT NULL,
    secret bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.schema_compatibility (
    singleton boolean DEFAULT true NOT NULL,
    oldest_node bigint NOT NULL,
    CONSTRAINT schema_compatibility_singleton_check CHECK (singleton)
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
CREATE TABLE public.settings (
    singleton boolean DEFAULT true NOT NULL,
    bucket text DEFAULT ''::text NOT NULL,
    registry_allow text[] DEFAULT '{}'::text[] NOT NULL,
    CONSTRAINT settings_singleton_check CHECK (singleton)
);
CREATE TABLE public.shared_files (
    key text NOT NULL,
    object text NOT NULL,
    used_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.snapshot_namespace (
    singleton boolean DEFAULT true NOT NULL,
    name uuid DEFAULT gen_random_uuid() NOT NULL,
    CONSTRAINT snapshot_namespace_singleton_check CHECK (singleton)
);
CREATE TABLE public.snapshot_objects (
    snapshot_id uuid NOT NULL,
    object text NOT NULL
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
    expires_at timestamp with time zone NOT NULL,
    manifest jsonb,
    handover boolean DEFAULT false NOT NULL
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
CREATE TABLE public.uploads (
    key text NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.usage (
    tenant_id integer NOT NULL,
    day date NOT NULL,
    shard smallint NOT NULL,
    jobs bigint NOT NULL,
    wall_ms bigint NOT NULL,
    cpu_ms bigint NOT NULL,
    cancelled bigint DEFAULT 0 NOT NULL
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
INSERT INTO public.api_keys VALUES
	('xonqys62kh', 1, 'kiln up', '\x91734d9cd3ae4c4821671dd27813477ad70041815c299b4241b5040a1ade1763', '{admin}', '2026-12-31 13:57:23.760587+00', NULL),
	('fyuf236trr', 2, 'reader', '\x4380b71325a89dbc053614b1590956fb6bd3f72a73e200891215fc91b40299e0', '{read}', '2026-12-31 13:57:24.007749+00', NULL);
INSERT INTO public.artifacts VALUES
	('01a2cc64-274d-79af-a847-c3025cefbbd3', '\x4ded5ede517f9a68f95352741cb96a14077590dd13e0347ef06c42a63c9ac8bb', '2026-12-31 13:57:25.730603+00', '\xff0001', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES
	(1, '2026-12-31 13:57:25.342982+00', '01a2cc64-26dd-7d8d-bdd3-2f1c9cfffdfb', NULL, 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:364c2662cd40d314cbf31be0a73fc9ff7478900e2e392cb4a26e41ce73396fe6","code":"sha256:c2a522a8ce9d5f0fde261bd77faf83ab9c840393aec825246011fdd7afaee699","language":"python","image":"base"}'),
	(2, '2026-12-31 13:57:25.354598+00', '01a2cc64-26dd-7d8d-bdd3-2f1c9cfffdfb', NULL, 1, 1, 'claimed', 'worker:vm-vwz7o5', NULL),
	(3, '2026-12-31 13:57:25.359389+00', '01a2cc64-26dd-7d8d-bdd3-2f1c9cfffdfb', NULL, 1, 1, 'sandbox', 'worker:vm-vwz7o5', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:51632e65953bfd925fd54a9b72fd6b18da8bd0c4761a590336170b2087f768c0","memory_mb":2048,"pids":256,"pooled":true,"purpose":"run","warm":false}'),
	(4, '2026-12-31 13:57:25.360412+00', '01a2cc64-26dd-7d8d-bdd3-2f1c9cfffdfb', NULL, 1, 1, 'command', 'worker:vm-vwz7o5', '{"argv":["python3","main.py"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(5, '2026-12-31 13:57:25.432536+00', '01a2cc64-26dd-7d8d-bdd3-2f1c9cfffdfb', NULL, 1, 1, 'finished', 'worker:vm-vwz7o5', '{"status":"ok","exit_code":0,"usage":{"queue_ms":15,"start_ms":1,"wall_ms":64,"cpu_ms":38,"peak_memory_bytes":15204352}}'),
	(6, '2026-12-31 13:57:25.44957+00', '01a2cc64-274d-7908-b4fe-86104f4679c8', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:11e9e073c66f1bcbfaa871fa1ed683b6a21373533d2229238d3db0eebf054e9f","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","code":"sha256:945eadd832c01a48d6e9f8e5e79bc811a9f64ea987fc004b372e500254d5979e","stdin":"sha256:73475cb40a568e8da8a045ced110137e159f890ac4da883b6b17dc651b3a8049","language":"python","image":"base"}'),
	(7, '2026-12-31 13:57:25.44957+00', '01a2cc64-274d-798b-ace5-2f96ca02b117', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:7142cd05c69e10f2ed42dd6857109fe50788bddcc457cf31de6800dbefee4ddd","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","code":"sha256:a35a0bdcdc9387c8e6ac9d69ad2eaa833bda20ac58ec247fb6fa197f2ba89114","language":"python","image":"base"}'),
	(8, '2026-12-31 13:57:25.44957+00', '01a2cc64-274d-79af-a847-c3025cefbbd3', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:8f7c9ce92d9daa87b43309c116968b80641faabb2d252736e1275539a6a82df9","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","code":"sha256:4ae6ef8f526e6e3cb4800b99b883ec4809db24bfd59d5da548a7798f8464cb29","stdin":"sha256:942e1e2a66a427b6551732f758bc314f22b9cdec9365a3425c9184de299392b5","language":"bash","image":"base"}'),
	(9, '2026-12-31 13:57:25.44957+00', '01a2cc64-274d-79c3-a2a4-42ffd0f176a4', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:946bf771174a7e548d9187c930bbf18e2074c46d056ffa7ee6f70dd16afa43f6","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","code":"sha256:8bd9d197c6bc4ee6fd0cf64e6d928b12964689c513cb56a81616943481684964","language":"python","image":"base"}'),
	(10, '2026-12-31 13:57:25.44957+00', '01a2cc64-274d-79cf-9ddf-bf0fca6c58c0', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:9fbab435c9b6a9a55b5bda0e28e0aaf459f277cab10102938ad216f25b152d64","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","code":"sha256:b1813a8c3fcd164b82a27d5b8a335cb01d433626ecd3cda8290e09ddda66ddcf","language":"python","image":"base"}'),
	(11, '2026-12-31 13:57:25.44957+00', '01a2cc64-274d-79ea-9061-4a6073c7a355', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:929af9a9570b70e6dc365d37b92ee0eabf2f7950247758fcfbbba2a52cc73e28","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","language":"python","image":"base"}'),
	(12, '2026-12-31 13:57:25.44957+00', '01a2cc64-274d-79f6-bfbd-69b1f90c1c96', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:5e9fb9e5c2ca93c0bf883196a9c4048515a67bca4b770ce434e3acca1f1c357b","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","code":"sha256:788bdb9a6f06ea526531a1a52744d779cf03dd649b7053d6dafbd4978a622260","language":"python","image":"base"}'),
	(13, '2026-12-31 13:57:25.44957+00', '01a2cc64-274d-79ff-af15-480daabbd43c', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:627325d8bc7fd9d3ed89434e4751fd9986d5d85dfa1ade305735710471b07ce4","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","language":"python","image":"base"}'),
	(14, '2026-12-31 13:57:25.44957+00', '01a2cc64-274d-7a0a-8a43-f52aa17f482e', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:487a1d768275d74edc0be0ed7196695203880fd964b559c21afe5bc1da7f15c1","defaults":"sha256:1eb62862bdccb73f9b899e6559c574e2a6b8e473c1241bf81dec4bfe5f50e7f1","language":"python","image":"base"}'),
	(15, '2026-12-31 13:57:25.462767+00', '01a2cc64-274d-798b-ace5-2f96ca02b117', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'claimed', 'worker:vm-vwz7o5', NULL),
	(16, '2026-12-31 13:57:25.5341+00', '01a2cc64-274d-7908-b4fe-86104f4679c8', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'claimed', 'worker:vm-vwz7o5', NULL),
	(17, '2026-12-31 13:57:25.495257+00', '01a2cc64-274d-798b-ace5-2f96ca02b117', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'sandbox', 'worker:vm-vwz7o5', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:51632e65953bfd925fd54a9b72fd6b18da8bd0c4761a590336170b2087f768c0","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":true}'),
	(18, '2026-12-31 13:57:25.503523+00', '01a2cc64-274d-798b-ace5-2f96ca02b117', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'command', 'worker:vm-vwz7o5', '{"argv":["python3","main.py"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(19, '2026-12-31 13:57:25.534503+00', '01a2cc64-274d-798b-ace5-2f96ca02b117', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'finished', 'worker:vm-vwz7o5', '{"status":"ok","verdict":"failed","exit_code":0,"usage":{"queue_ms":16,"start_ms":35,"wall_ms":24,"cpu_ms":7,"peak_memory_bytes":18046976}}'),
	(20, '2026-12-31 13:57:25.633518+00', '01a2cc64-274d-79af-a847-c3025cefbbd3', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'claimed', 'worker:vm-vwz7o5', NULL),
	(21, '2026-12-31 13:57:25.606828+00', '01a2cc64-274d-7908-b4fe-86104f4679c8', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'sandbox', 'worker:vm-vwz7o5', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:51632e65953bfd925fd54a9b72fd6b18da8bd0c4761a590336170b2087f768c0","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":true}'),
	(22, '2026-12-31 13:57:25.610059+00', '01a2cc64-274d-7908-b4fe-86104f4679c8', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'command', 'worker:vm-vwz7o5', '{"argv":["python3","main.py"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(23, '2026-12-31 13:57:25.633113+00', '01a2cc64-274d-7908-b4fe-86104f4679c8', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'finished', 'worker:vm-vwz7o5', '{"status":"ok","verdict":"passed","exit_code":0,"usage":{"queue_ms":86,"start_ms":73,"wall_ms":21,"cpu_ms":8,"peak_memory_bytes":18046976}}'),
	(24, '2026-12-31 13:57:25.635519+00', '01a2cc64-274d-79af-a847-c3025cefbbd3', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'sandbox', 'worker:vm-vwz7o5', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:51632e65953bfd925fd54a9b72fd6b18da8bd0c4761a590336170b2087f768c0","memory_mb":2048,"pids":256,"pooled":true,"purpose":"run","warm":false}'),
	(25, '2026-12-31 13:57:25.648226+00', '01a2cc64-274d-79af-a847-c3025cefbbd3', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'command', 'worker:vm-vwz7o5', '{"argv":["bash","main.sh"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(26, '2026-12-31 13:57:25.730603+00', '01a2cc64-274d-79af-a847-c3025cefbbd3', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'finished', 'worker:vm-vwz7o5', '{"status":"ok","exit_code":0,"usage":{"queue_ms":185,"start_ms":12,"wall_ms":72,"cpu_ms":29,"peak_memory_bytes":15147008}}'),
	(27, '2026-12-31 13:57:25.732388+00', '01a2cc64-274d-79c3-a2a4-42ffd0f176a4', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'claimed', 'worker:vm-vwz7o5', NULL),
	(28, '2026-12-31 13:57:25.736592+00', '01a2cc64-274d-79cf-9ddf-bf0fca6c58c0', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'claimed', 'worker:vm-vwz7o5', NULL),
	(63, '2026-12-31 13:57:27.013298+00', '01a2cc64-2cbc-78f0-b23c-38a75c602b49', NULL, 1, 1, 'cancel_requested', 'key:xonqys62kh', NULL),
	(29, '2026-12-31 13:57:25.736455+00', '01a2cc64-274d-79c3-a2a4-42ffd0f176a4', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'sandbox', 'worker:vm-vwz7o5', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:51632e65953bfd925fd54a9b72fd6b18da8bd0c4761a590336170b2087f768c0","memory_mb":2048,"pids":256,"pooled":true,"purpose":"run","warm":true}'),
	(30, '2026-12-31 13:57:25.742309+00', '01a2cc64-274d-79c3-a2a4-42ffd0f176a4', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'command', 'worker:vm-vwz7o5', '{"argv":["python3","main.py"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":2,"user":"job","wall_seconds":30}'),
	(31, '2026-12-31 13:57:25.886563+00', '01a2cc64-274d-79c3-a2a4-42ffd0f176a4', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'finished', 'worker:vm-vwz7o5', '{"status":"runtime_error","verdict":"failed","exit_code":1,"usage":{"queue_ms":286,"start_ms":7,"wall_ms":137,"cpu_ms":59,"peak_memory_bytes":17543168}}'),
	(32, '2026-12-31 13:57:25.9036+00', '01a2cc64-274d-79ea-9061-4a6073c7a355', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'claimed', 'worker:vm-vwz7o5', NULL),
	(33, '2026-12-31 13:57:25.890105+00', '01a2cc64-274d-79cf-9ddf-bf0fca6c58c0', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'sandbox', 'worker:vm-vwz7o5', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:51632e65953bfd925fd54a9b72fd6b18da8bd0c4761a590336170b2087f768c0","memory_mb":2048,"pids":256,"pooled":true,"purpose":"run","warm":true}'),
	(34, '2026-12-31 13:57:25.910267+00', '01a2cc64-274d-79cf-9ddf-bf0fca6c58c0', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'command', 'worker:vm-vwz7o5', '{"argv":["python3","main.py"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(35, '2026-12-31 13:57:25.970448+00', '01a2cc64-274d-79cf-9ddf-bf0fca6c58c0', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'finished', 'worker:vm-vwz7o5', '{"status":"ok","verdict":"passed","usage":{"queue_ms":439,"start_ms":20,"wall_ms":51,"cpu_ms":17,"peak_memory_bytes":18046976}}'),
	(36, '2026-12-31 13:57:25.97605+00', '01a2cc64-274d-79f6-bfbd-69b1f90c1c96', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'claimed', 'worker:vm-vwz7o5', NULL),
	(37, '2026-12-31 13:57:26.091332+00', '01a2cc64-274d-79ea-9061-4a6073c7a355', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'sandbox', 'worker:vm-vwz7o5', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:51632e65953bfd925fd54a9b72fd6b18da8bd0c4761a590336170b2087f768c0","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":false}'),
	(38, '2026-12-31 13:57:26.094912+00', '01a2cc64-274d-79ea-9061-4a6073c7a355', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'command', 'worker:vm-vwz7o5', '{"argv":["cp","in.xml","out.xml"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(39, '2026-12-31 13:57:26.133316+00', '01a2cc64-274d-79ea-9061-4a6073c7a355', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'finished', 'worker:vm-vwz7o5', '{"status":"ok","verdict":"failed","exit_code":0,"usage":{"queue_ms":519,"start_ms":124,"wall_ms":28,"cpu_ms":18,"peak_memory_bytes":14798848}}'),
	(40, '2026-12-31 13:57:26.145821+00', '01a2cc64-274d-79ff-af15-480daabbd43c', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'claimed', 'worker:vm-vwz7o5', NULL),
	(41, '2026-12-31 13:57:26.13362+00', '01a2cc64-274d-79f6-bfbd-69b1f90c1c96', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'sandbox', 'worker:vm-vwz7o5', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:51632e65953bfd925fd54a9b72fd6b18da8bd0c4761a590336170b2087f768c0","memory_mb":2048,"pids":256,"pooled":true,"purpose":"run","warm":true}'),
	(42, '2026-12-31 13:57:26.14206+00', '01a2cc64-274d-79f6-bfbd-69b1f90c1c96', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'command', 'worker:vm-vwz7o5', '{"argv":["python3","main.py"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(43, '2026-12-31 13:57:26.15296+00', '01a2cc64-274d-79f6-bfbd-69b1f90c1c96', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'finished', 'worker:vm-vwz7o5', '{"status":"runtime_error","signal":"SIGABRT","usage":{"queue_ms":683,"start_ms":8,"wall_ms":4,"cpu_ms":4,"peak_memory_bytes":18046976}}'),
	(44, '2026-12-31 13:57:26.158374+00', '01a2cc64-274d-7a0a-8a43-f52aa17f482e', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'claimed', 'worker:vm-vwz7o5', NULL),
	(45, '2026-12-31 13:57:26.319549+00', '01a2cc64-274d-79ff-af15-480daabbd43c', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'sandbox', 'worker:vm-vwz7o5', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:51632e65953bfd925fd54a9b72fd6b18da8bd0c4761a590336170b2087f768c0","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":false}'),
	(46, '2026-12-31 13:57:26.321466+00', '01a2cc64-274d-79ff-af15-480daabbd43c', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'command', 'worker:vm-vwz7o5', '{"argv":["yes"],"cpu_seconds":30,"dir":"/work","output_bytes":8,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(47, '2026-12-31 13:57:26.382271+00', '01a2cc64-274d-79ff-af15-480daabbd43c', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'killed', 'worker:vm-vwz7o5', '{"purpose":"run","reason":"output_limit","wall_ms":50}'),
	(48, '2026-12-31 13:57:26.38306+00', '01a2cc64-274d-79ff-af15-480daabbd43c', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'finished', 'worker:vm-vwz7o5', '{"status":"output_limit","signal":"SIGKILL","usage":{"queue_ms":698,"start_ms":172,"wall_ms":50,"cpu_ms":18,"peak_memory_bytes":17776640}}'),
	(49, '2026-12-31 13:57:26.417042+00', '01a2cc64-274d-7a0a-8a43-f52aa17f482e', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'sandbox', 'worker:vm-vwz7o5', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:51632e65953bfd925fd54a9b72fd6b18da8bd0c4761a590336170b2087f768c0","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":false}'),
	(50, '2026-12-31 13:57:26.419007+00', '01a2cc64-274d-7a0a-8a43-f52aa17f482e', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'command', 'worker:vm-vwz7o5', '{"argv":["sleep","60"],"cpu_seconds":0.1,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":0.1}'),
	(51, '2026-12-31 13:57:26.551648+00', '01a2cc64-274d-7a0a-8a43-f52aa17f482e', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'killed', 'worker:vm-vwz7o5', '{"purpose":"run","reason":"wall_limit","wall_ms":125}'),
	(52, '2026-12-31 13:57:26.552409+00', '01a2cc64-274d-7a0a-8a43-f52aa17f482e', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, 'finished', 'worker:vm-vwz7o5', '{"status":"timeout","signal":"SIGKILL","usage":{"queue_ms":931,"start_ms":36,"wall_ms":125,"cpu_ms":13,"peak_memory_bytes":14667776}}'),
	(53, '2026-12-31 13:57:26.8397+00', NULL, NULL, 1, 0, 'webhook_secret_rotated', 'key:xonqys62kh', '{"overlap_seconds" : 0}'),
	(54, '2026-12-31 13:57:26.845484+00', '01a2cc64-2cbc-78f0-b23c-38a75c602b49', NULL, 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:1fdf3f8629fc8a692ddad671898ba38a42405fbe5d2c5792dbae2179b9081c1f","image":"base"}'),
	(55, '2026-12-31 13:57:26.859327+00', '01a2cc64-2cbc-78f0-b23c-38a75c602b49', NULL, 1, 1, 'claimed', 'worker:vm-vwz7o5', NULL),
	(56, '2026-12-31 13:57:26.864593+00', '01a2cc64-2cd0-7096-a362-5c85d280a545', NULL, 1, 0, 'submitted', 'key:xonqys62kh', '{"job": "sha256:2640023ab7bc23c489e04307514ebba1998980a4a374f84e3271ade19f1b78b4", "image": "base", "sandbox": "01a2cc64-2cbc-78f0-b23c-38a75c602b49"}'),
	(57, '2026-12-31 13:57:26.864593+00', '01a2cc64-2cbc-78f0-b23c-38a75c602b49', NULL, 1, 0, 'step', 'key:xonqys62kh', '{"job": "sha256:2640023ab7bc23c489e04307514ebba1998980a4a374f84e3271ade19f1b78b4", "step": "01a2cc64-2cd0-7096-a362-5c85d280a545", "image": "base"}'),
	(58, '2026-12-31 13:57:26.970796+00', '01a2cc64-2cd0-7096-a362-5c85d280a545', NULL, 1, 1, 'sandbox', 'worker:vm-vwz7o5', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:51632e65953bfd925fd54a9b72fd6b18da8bd0c4761a590336170b2087f768c0","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":false}'),
	(59, '2026-12-31 13:57:26.970796+00', '01a2cc64-2cbc-78f0-b23c-38a75c602b49', NULL, 1, 1, 'sandbox', 'worker:vm-vwz7o5', '{"backend":"gvisor","cpus":1,"disk_mb":500,"image":"base@sha256:51632e65953bfd925fd54a9b72fd6b18da8bd0c4761a590336170b2087f768c0","memory_mb":2048,"pids":256,"pooled":false,"purpose":"run","warm":false}'),
	(60, '2026-12-31 13:57:26.978599+00', '01a2cc64-2cd0-7096-a362-5c85d280a545', NULL, 1, 1, 'command', 'worker:vm-vwz7o5', '{"argv":["echo","step"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(61, '2026-12-31 13:57:26.978599+00', '01a2cc64-2cbc-78f0-b23c-38a75c602b49', NULL, 1, 1, 'command', 'worker:vm-vwz7o5', '{"argv":["echo","step"],"cpu_seconds":30,"dir":"/work","output_bytes":8388608,"purpose":"run","runs":1,"user":"job","wall_seconds":30}'),
	(62, '2026-12-31 13:57:27.002659+00', '01a2cc64-2cd0-7096-a362-5c85d280a545', NULL, 1, 1, 'finished', 'worker:vm-vwz7o5', '{"status":"ok","exit_code":0,"usage":{"queue_ms":113,"start_ms":0,"wall_ms":19,"cpu_ms":13,"peak_memory_bytes":15769600}}'),
	(64, '2026-12-31 13:57:27.019271+00', '01a2cc64-2cbc-78f0-b23c-38a75c602b49', NULL, 1, 1, 'finished', 'worker:vm-vwz7o5', '{"status":"ok","usage":{"queue_ms":14,"start_ms":111,"wall_ms":46,"cpu_ms":13,"peak_memory_bytes":15769600}}'),
	(65, '2026-12-31 13:57:27.297689+00', '01a2cc64-2e81-7be1-b00c-ead27073b4b0', '01a2cc64-2e81-79e3-8241-2b8f0b0d939c', 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:325ffe93e6ebc6759b1d36dfcf9d592366a38fa9b4a71684ed6ddf5eb6953306","code":"sha256:433edeaa7e0deca68a42c2cf6d50f29f539332e0410cf7f96cdcea8a445d2c60","stdin":"sha256:4c7bbfcf066603b14d07fcf1ef4b853ba2b0930a49bf381264bbadac9001da68","language":"bash","image":"base"}'),
	(66, '2026-12-31 13:57:27.297689+00', '01a2cc64-2e81-7c36-82fb-b125026f7f46', '01a2cc64-2e81-79e3-8241-2b8f0b0d939c', 1, 0, 'submitted', 'key:xonqys62kh', '{"job":"sha256:aa8c9f87e8b33e4afc8de3c746614f37d4d592014509f2be388453ae11ca2f02","image":"base"}'),
	(67, '2026-12-31 13:57:27.314583+00', '01a2cc64-2e81-7c36-82fb-b125026f7f46', '01a2cc64-2e81-79e3-8241-2b8f0b0d939c', 1, 0, 'cancel_requested', 'key:xonqys62kh', '{}'),
	(68, '2026-12-31 13:57:27.314583+00', '01a2cc64-2e81-7c36-82fb-b125026f7f46', '01a2cc64-2e81-79e3-8241-2b8f0b0d939c', 1, 0, 'finished', 'key:xonqys62kh', '{"status":"cancelled"}');
INSERT INTO public.audit_policy VALUES
	(true, '365 days');
INSERT INTO public.batches VALUES
	('01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, '\x766172696564', 9, 9, '{"ok/": 1, "timeout/": 1, "ok/failed": 2, "ok/passed": 2, "output_limit/": 1, "runtime_error/": 1, "runtime_error/failed": 1}', 512, 173, '{ac6d38a8-a2cc-6427-4969-7b26fdcf0fcd,bb70e773-a2cc-6427-49e9-737362549003}', '2026-12-31 13:57:25.44957+00', '2026-12-31 13:57:26.552409+00', false, 'http://127.0.0.1:36323', NULL),
	('01a2cc64-2e81-79e3-8241-2b8f0b0d939c', 1, '\x756e66696e6973686564', 2, 1, '{"cancelled/": 1}', 0, 0, '{ac6d38a8-a2cc-642e-812c-d25f19ec123a}', '2026-12-31 13:57:27.297689+00', NULL, false, NULL, NULL);
INSERT INTO public.blob_chunks VALUES
	(1, 0, '\x66726f6d206120626c6f620a');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES
	(1, 'sha256:4c7bbfcf066603b14d07fcf1ef4b853ba2b0930a49bf381264bbadac9001da68', 1, 12, '2026-12-31 13:57:27.087658+00', NULL);
INSERT INTO public.deliveries VALUES
	('01a2cc64-2b9a-7f81-aba6-b2bb61e2aed2', 1, 'batch.done', 'http://127.0.0.1:36323', NULL, '01a2cc64-2749-783b-8cf5-7801b1dedccb', NULL, '2026-12-31 13:57:26.552409+00', DEFAULT, 'delivered', NULL, 2, 1, '2026-12-31 13:57:26.552409+00', 0, '[{"try": 1, "time": "2026-12-31T13:57:26.562839658Z", "status": 200, "duration_ms": 0}]'),
	('01a2cc64-2802-712a-8f04-d0fca21b602c', 1, 'job.done', 'http://127.0.0.1:36323', '01a2cc64-274d-7908-b4fe-86104f4679c8', '01a2cc64-2749-783b-8cf5-7801b1dedccb', NULL, '2026-12-31 13:57:25.633113+00', DEFAULT, 'delivered', NULL, 4, 2, '2026-12-31 13:57:25.633113+00', 1, '[{"try": 1, "time": "2026-12-31T13:57:25.649029633Z", "error": "the receiver answered 503", "status": 503, "duration_ms": 2}, {"try": 2, "time": "2026-12-31T13:57:26.765575934Z", "status": 200, "duration_ms": 2}]');
INSERT INTO public.dispatch VALUES
	(true, 11);
INSERT INTO public.idempotency_keys VALUES
	(1, '\x200651a8b2d5912f692db89468a7d47d86a3ed6844f48f1b15f2be1d9c9a7e5e', '\x364c2662cd40d314cbf31be0a73fc9ff7478900e2e392cb4a26e41ce73396fe6', '01a2cc64-26dd-7d8d-bdd3-2f1c9cfffdfb'),
	(1, '\x371246e60a5bbd006f3ce118a94cadb22f8e0ef03ead1a4cdc9112e967e4276f', '\x1fdf3f8629fc8a692ddad671898ba38a42405fbe5d2c5792dbae2179b9081c1f', '01a2cc64-2cbc-78f0-b23c-38a75c602b49'),
	(1, '\x6ca10f8dfc21220d1f18a7ecc72a4cfc64fe7df9ab4949c317092916a216e115', '\x2640023ab7bc23c489e04307514ebba1998980a4a374f84e3271ade19f1b78b4', '01a2cc64-2cd0-7096-a362-5c85d280a545'),
	(1, '\x9b569cd062350ef2205068fc6eab4dee71ba9dc7d7855ce4815fde7aee7f5787', '\x3a3835a7f5171c7946b75364b94d1da47326e7ea20e8b9ae3a6350cd32696a96', '01a2cc64-2e81-79e3-8241-2b8f0b0d939c');
INSERT INTO public.incidents VALUES
	('2026-12-31 13:57:26.38306+00', '01a2cc64-274d-79ff-af15-480daabbd43c', 1, 1, 'kills'),
	('2026-12-31 13:57:26.552409+00', '01a2cc64-274d-7a0a-8a43-f52aa17f482e', 1, 1, 'timeouts');
INSERT INTO public.jobs VALUES
	('01a2cc64-26dd-7d8d-bdd3-2f1c9cfffdfb', 1, 0, NULL, '2026-12-31 13:57:25.342982+00', '\x7265706561746564', '\x7b227461736b223a377d', '\x7b226c616e6775616765223a22707974686f6e222c22636f6465223a227072696e742827c3a92729222c22696d616765223a2262617365222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job', NULL),
	('01a2cc64-274d-7908-b4fe-86104f4679c8', 1, 0, '01a2cc64-2749-783b-8cf5-7801b1dedccb', '2026-12-31 13:57:25.44957+00', '\x7269676874', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6465223a227072696e7428696e707574282929222c22696d616765223a2262617365222c22737464696e223a223432222c2265787065637465645f7374646f7574223a223432222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72222c22776562686f6f6b223a7b2275726c223a22687474703a2f2f3132372e302e302e313a3336333233227d7d', 'job', NULL),
	('01a2cc64-274d-798b-ace5-2f96ca02b117', 1, 1, '01a2cc64-2749-783b-8cf5-7801b1dedccb', '2026-12-31 13:57:25.44957+00', '\x77726f6e67006e616d65', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6465223a227072696e7428312e3529222c22696d616765223a2262617365222c2265787065637465645f7374646f7574223a2232222c22746f6c6572616e6365223a302e312c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72222c227072696f72697479223a2268696768227d', 'job', NULL),
	('01a2cc64-274d-79af-a847-c3025cefbbd3', 1, 2, '01a2cc64-2749-783b-8cf5-7801b1dedccb', '2026-12-31 13:57:25.44957+00', '\x62696e617279', NULL, '\x7b226c616e6775616765223a2262617368222c22636f6465223a2274656520276f757420c3a92e62696e273b207072696e746620275c5c78666527203e2632222c22696d616765223a2262617365222c22737464696e223a7b22626173653634223a222f774142227d2c22636f6c6c656374223a5b222a2e62696e225d2c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job', NULL),
	('01a2cc64-274d-79c3-a2a4-42ffd0f176a4', 1, 3, '01a2cc64-2749-783b-8cf5-7801b1dedccb', '2026-12-31 13:57:25.44957+00', '\x6361736573', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6465223a227072696e74283130202f2f20696e7428696e70757428292929222c22696d616765223a2262617365222c226361736573223a5b7b226e616d65223a2261222c22737464696e223a2235222c2265787065637465645f7374646f7574223a2232227d2c7b22737464696e223a2230222c2265787065637465645f7374646f7574223a22227d5d2c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job', NULL),
	('01a2cc64-274d-79cf-9ddf-bf0fca6c58c0', 1, 4, '01a2cc64-2749-783b-8cf5-7801b1dedccb', '2026-12-31 13:57:25.44957+00', '\x66756e6374696f6e', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6465223a2266203d206c616d62646120783a205b782c204e6f6e655d222c22696d616765223a2262617365222c226361736573223a5b7b2263616c6c223a5b315d2c226578706563746564223a5b312c6e756c6c5d7d5d2c22656e7472795f706f696e74223a2266222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job', NULL),
	('01a2cc64-274d-79ea-9061-4a6073c7a355', 1, 5, '01a2cc64-2749-783b-8cf5-7801b1dedccb', '2026-12-31 13:57:25.44957+00', '\x7265706f7274', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6d6d616e64223a5b226370222c22696e2e786d6c222c226f75742e786d6c225d2c22696d616765223a2262617365222c2266696c6573223a7b22696e2e786d6c223a223c7465737473756974653e3c746573746361736520636c6173736e616d653d276327206e616d653d2774273e3c6661696c757265206d6573736167653d276e6f272f3e3c2f74657374636173653e3c2f7465737473756974653e227d2c226a756e6974223a226f75742e786d6c222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job', NULL),
	('01a2cc64-274d-79f6-bfbd-69b1f90c1c96', 1, 6, '01a2cc64-2749-783b-8cf5-7801b1dedccb', '2026-12-31 13:57:25.44957+00', '\x7369676e616c', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6465223a22696d706f7274206f733b206f732e61626f72742829222c22696d616765223a2262617365222c226f7574707574223a226e6f6e65222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job', NULL),
	('01a2cc64-274d-79ff-af15-480daabbd43c', 1, 7, '01a2cc64-2749-783b-8cf5-7801b1dedccb', '2026-12-31 13:57:25.44957+00', '\x666c6f6f64', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6d6d616e64223a5b22796573225d2c22696d616765223a2262617365222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job', NULL),
	('01a2cc64-274d-7a0a-8a43-f52aa17f482e', 1, 8, '01a2cc64-2749-783b-8cf5-7801b1dedccb', '2026-12-31 13:57:25.44957+00', '\x736c6f77', NULL, '\x7b226c616e6775616765223a22707974686f6e222c22636f6d6d616e64223a5b22736c656570222c223630225d2c22696d616765223a2262617365222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a302e312c226370755f7365636f6e6473223a302e312c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job', NULL),
	('01a2cc64-2cbc-78f0-b23c-38a75c602b49', 1, 0, NULL, '2026-12-31 13:57:26.845484+00', '\x68656c64', NULL, '\x7b22696d616765223a2262617365222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a333630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72222c2269646c655f7365636f6e6473223a3330307d', 'sandbox', NULL),
	('01a2cc64-2cd0-7096-a362-5c85d280a545', 1, 0, NULL, '2026-12-31 13:57:26.864593+00', '\x73746570', NULL, '\x7b22636f6d6d616e64223a5b226563686f222c2273746570225d2c22696d616765223a2262617365222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c22636f6d70696c655f6d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'step', NULL),
	('01a2cc64-2e81-7be1-b00c-ead27073b4b0', 1, 0, '01a2cc64-2e81-79e3-8241-2b8f0b0d939c', '2026-12-31 13:57:27.297689+00', '\x', NULL, '\x7b226c616e6775616765223a2262617368222c22636f6465223a226361743b206563686f205c22247b574f52445e5e7d5c22222c22696d616765223a2262617365222c22737464696e223a7b22626c6f62223a227368613235363a34633762626663663036363630336231346430376663663165663462383533626132623039333061343962663338313236346262616461633930303164613638227d2c2273656372657473223a7b22574f5244223a2261657332353667636d3a36363638376161643a42636c4c31776b4738556c62616f44367a5a6b4870376c6178785935595a42796859464141576872522f615a42513d3d227d2c2265787065637465645f7374646f7574223a2266726f6d206120626c6f625c6e5345414c45445c6e222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job', NULL),
	('01a2cc64-2e81-7c36-82fb-b125026f7f46', 1, 1, '01a2cc64-2e81-79e3-8241-2b8f0b0d939c', '2026-12-31 13:57:27.297689+00', '\x63616e63656c6c6564', NULL, '\x7b22636f6d6d616e64223a5b2274727565225d2c22696d616765223a2262617365222c226c696d697473223a7b2277616c6c5f7365636f6e6473223a33302c226370755f7365636f6e6473223a33302c22636f6d70696c655f7365636f6e6473223a36302c2273657475705f7365636f6e6473223a3630302c22746f74616c5f7365636f6e6473223a3630302c2263707573223a312c226d656d6f72795f6d62223a323034382c226469736b5f6d62223a3530302c2270696473223a3235362c226f75747075745f6279746573223a383338383630382c22746f74616c5f6f75747075745f6279746573223a36373130383836347d2c2269736f6c6174696f6e223a22677669736f72227d', 'job', NULL);
INSERT INTO public.queue VALUES
	('01a2cc64-2e81-7be1-b00c-ead27073b4b0', 'ac6d38a8-a2cc-642e-812c-d25f19ec123a', '01a2cc64-2e81-79e3-8241-2b8f0b0d939c', 1, 0, 0, 1, 2147483648, 'gvisor', 'base', NULL, NULL, NULL, NULL, 0, 0, false, false, NULL, NULL, '', 0, NULL, NULL);
INSERT INTO public.results VALUES
	('01a2cc64-26dd-7d8d-bdd3-2f1c9cfffdfb', NULL, NULL, 1, '2026-12-31 13:57:25.432536+00', 309, 'ok', '', 'vm-vwz7o5', '\x7b22737461747573223a226f6b222c22657869745f636f6465223a302c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a31352c2273746172745f6d73223a312c2277616c6c5f6d73223a36342c226370755f6d73223a33382c227065616b5f6d656d6f72795f6279746573223a31353230343335327d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a35313633326536353935336266643932356664353461396237326664366231386461386264306334373631613539303333363137306232303837663736386330227d', '\xc3a90a', '\x', NULL, false),
	('01a2cc64-274d-798b-ace5-2f96ca02b117', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 1, 1, '2026-12-31 13:57:25.534503+00', 555, 'ok', 'failed', 'vm-vwz7o5', '\x7b22737461747573223a226f6b222c2276657264696374223a226661696c6564222c226d657373616765223a22546f6b656e20312c206f6e206c696e6520313a206578706563746564205c22325c222c20676f74205c22312e355c222e222c22657869745f636f6465223a302c226d69736d61746368223a7b226578706563746564223a7b226f6666736574223a302c226c696e65223a312c226265666f7265223a22222c22646966666572696e67223a224d673d3d222c226166746572223a22227d2c2261637475616c223a7b226f6666736574223a302c226c696e65223a312c226265666f7265223a22222c22646966666572696e67223a224d533431222c226166746572223a2243673d3d227d7d2c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a31362c2273746172745f6d73223a33352c2277616c6c5f6d73223a32342c226370755f6d73223a372c227065616b5f6d656d6f72795f6279746573223a31383034363937367d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a35313633326536353935336266643932356664353461396237326664366231386461386264306334373631613539303333363137306232303837663736386330227d', '\x312e350a', '\x', NULL, false),
	('01a2cc64-274d-7908-b4fe-86104f4679c8', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 2, 1, '2026-12-31 13:57:25.633113+00', 328, 'ok', 'passed', 'vm-vwz7o5', '\x7b22737461747573223a226f6b222c2276657264696374223a22706173736564222c22657869745f636f6465223a302c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a38362c2273746172745f6d73223a37332c2277616c6c5f6d73223a32312c226370755f6d73223a382c227065616b5f6d656d6f72795f6279746573223a31383034363937367d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a35313633326536353935336266643932356664353461396237326664366231386461386264306334373631613539303333363137306232303837663736386330227d', '\x34320a', '\x', NULL, false),
	('01a2cc64-274d-79af-a847-c3025cefbbd3', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 3, 1, '2026-12-31 13:57:25.730603+00', 433, 'ok', '', 'vm-vwz7o5', '\x7b22737461747573223a226f6b222c22657869745f636f6465223a302c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3138352c2273746172745f6d73223a31322c2277616c6c5f6d73223a37322c226370755f6d73223a32392c227065616b5f6d656d6f72795f6279746573223a31353134373030387d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c22617274696661637473223a5b7b2270617468223a226f757420c3a92e62696e222c2273697a65223a332c22736861323536223a2239343265316532613636613432376236353531373332663735386263333134663232623963646563393336356133343235633931383464653239393339326235227d5d2c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a35313633326536353935336266643932356664353461396237326664366231386461386264306334373631613539303333363137306232303837663736386330227d', '\xff0001', '\xfe', NULL, false),
	('01a2cc64-274d-79c3-a2a4-42ffd0f176a4', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 4, 1, '2026-12-31 13:57:25.886563+00', 1161, 'runtime_error', 'failed', 'vm-vwz7o5', '\x7b22737461747573223a2272756e74696d655f6572726f72222c2276657264696374223a226661696c6564222c226d657373616765223a224361736520323a205468652070726f6772616d20657869746564207769746820636f646520312e222c22657869745f636f6465223a312c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3238362c2273746172745f6d73223a372c2277616c6c5f6d73223a3133372c226370755f6d73223a35392c227065616b5f6d656d6f72795f6279746573223a31373534333136387d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c2263617365735f706173736564223a312c2263617365735f746f74616c223a322c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a35313633326536353935336266643932356664353461396237326664366231386461386264306334373631613539303333363137306232303837663736386330227d', '\x', '\x', '\x1f8b08000000000004ffa491cf6edb300cc65f85e0290184c6ae9bac10869db63d414f9b5743b1d85488fe7814d5340b92671fec7ae872d8693c5112a8effbf1fb7ec26802a146830ab318291935a63d2a7c21b6ae17d438989cc9a2427a75d2f5c912ea4a61169b8aa0c6db364ed3969851232a142eb1374216f593f19914966c7684fa843f0b15ea429ebf302cdd7c3818efa77edd28ec8732f5b71b8503997d1728243e76dba350465d7f58df35f5e6fe7c56a73f08938799804b1417a823e6c457304fc6f90926507ef3840fcf0403a71d9b00f4ea842c1c9c3cc3480af5cd3578addec127c599fa814d4f5bd3ef6111521660ea290af4c67bf026cb52b711e0abf3042dae0e89f7ab605cbc198e2d2af02e12d40a5c848f21d9e2e9531b0100067651167505ab15b8280b1787228be572d9c6f1f9ad2e97cbe3e3e5ef6ae337e2f4d9bdb8ec52fc326e418ff3b423063b5f436298c4126c8ff08b38b5f1bfc3bbbf7b0faf69fe115e53ad3755753efff81d0000ffffd597fb6381020000', false),
	('01a2cc64-274d-79cf-9ddf-bf0fca6c58c0', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 5, 1, '2026-12-31 13:57:25.970448+00', 611, 'ok', 'passed', 'vm-vwz7o5', '\x7b22737461747573223a226f6b222c2276657264696374223a22706173736564222c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3433392c2273746172745f6d73223a32302c2277616c6c5f6d73223a35312c226370755f6d73223a31372c227065616b5f6d656d6f72795f6279746573223a31383034363937367d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c2263617365735f706173736564223a312c2263617365735f746f74616c223a312c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a35313633326536353935336266643932356664353461396237326664366231386461386264306334373631613539303333363137306232303837663736386330227d', '\x', '\x', '\x1f8b08000000000004ff34cd5d4ac3501404e0bdccf37948405b3d5b29255c734729bdf9f1fca8a574efd296bc7d0333cce18ab94c8402028f12e9502c67087e68f53406146b716785807fa718c6a512daddeb75c9d8a695664f87e53c9660857e96e614a4972f42aff84e2687c9a19ddcef2cb6f05b5a7bf8b5178c6b3edcef052bcb7998382d76193e2e4187f66fddcbee7dbfbb098c9136b3420fbdccd9daf176fc0f0000ffffb2e57ddbd4000000', false),
	('01a2cc64-274d-79ea-9061-4a6073c7a355', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 6, 1, '2026-12-31 13:57:26.133316+00', 549, 'ok', 'failed', 'vm-vwz7o5', '\x7b22737461747573223a226f6b222c2276657264696374223a226661696c6564222c226d657373616765223a2231206f662031207465737473206661696c65642c206669727374205c22633a3a745c222e222c22657869745f636f6465223a302c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3531392c2273746172745f6d73223a3132342c2277616c6c5f6d73223a32382c226370755f6d73223a31382c227065616b5f6d656d6f72795f6279746573223a31343739383834387d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c227265706f7274223a7b22706173736564223a302c226661696c6564223a312c22736b6970706564223a302c227465737473223a5b7b226964223a22633a3a74222c226e616d65223a2274222c22636c6173736e616d65223a2263222c2266696c65223a22222c226f7574636f6d65223a226661696c6564222c227365636f6e6473223a302c226d657373616765223a226e6f227d5d7d2c2274657374735f6661696c6564223a747275652c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a35313633326536353935336266643932356664353461396237326664366231386461386264306334373631613539303333363137306232303837663736386330227d', '\x', '\x', NULL, true),
	('01a2cc64-274d-79f6-bfbd-69b1f90c1c96', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 7, 1, '2026-12-31 13:57:26.15296+00', 367, 'runtime_error', '', 'vm-vwz7o5', '\x7b22737461747573223a2272756e74696d655f6572726f72222c226d657373616765223a225468652070726f6772616d2077617320656e64656420627920534947414252542e222c227369676e616c223a2253494741425254222c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3638332c2273746172745f6d73223a382c2277616c6c5f6d73223a342c226370755f6d73223a342c227065616b5f6d656d6f72795f6279746573223a31383034363937367d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a35313633326536353935336266643932356664353461396237326664366231386461386264306334373631613539303333363137306232303837663736386330227d', '\x', '\x', NULL, false),
	('01a2cc64-274d-79ff-af15-480daabbd43c', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 8, 1, '2026-12-31 13:57:26.38306+00', 416, 'output_limit', '', 'vm-vwz7o5', '\x7b22737461747573223a226f75747075745f6c696d6974222c226d657373616765223a225468652070726f6772616d2077726f7465206d6f7265207468616e203820627974657320746f206f6e652073747265616d20286c696d6974732e6f75747075745f6279746573292e222c227369676e616c223a225349474b494c4c222c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a747275652c227573616765223a7b2271756575655f6d73223a3639382c2273746172745f6d73223a3137322c2277616c6c5f6d73223a35302c226370755f6d73223a31382c227065616b5f6d656d6f72795f6279746573223a31373737363634307d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a35313633326536353935336266643932356664353461396237326664366231386461386264306334373631613539303333363137306232303837663736386330227d', '\x790a790a790a790a', '\x', NULL, false),
	('01a2cc64-274d-7a0a-8a43-f52aa17f482e', '01a2cc64-2749-783b-8cf5-7801b1dedccb', 9, 1, '2026-12-31 13:57:26.552409+00', 390, 'timeout', '', 'vm-vwz7o5', '\x7b22737461747573223a2274696d656f7574222c226d657373616765223a225468652070726f6772616d2072616e20666f72206d6f7265207468616e20302e31207320286c696d6974732e77616c6c5f7365636f6e6473292e222c227369676e616c223a225349474b494c4c222c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3933312c2273746172745f6d73223a33362c2277616c6c5f6d73223a3132352c226370755f6d73223a31332c227065616b5f6d656d6f72795f6279746573223a31343636373737367d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a35313633326536353935336266643932356664353461396237326664366231386461386264306334373631613539303333363137306232303837663736386330227d', '\x', '\x', NULL, false),
	('01a2cc64-2cd0-7096-a362-5c85d280a545', NULL, NULL, 1, '2026-12-31 13:57:27.002659+00', 312, 'ok', '', 'vm-vwz7o5', '\x7b22737461747573223a226f6b222c22657869745f636f6465223a302c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a3131332c2273746172745f6d73223a302c2277616c6c5f6d73223a31392c226370755f6d73223a31332c227065616b5f6d656d6f72795f6279746573223a31353736393630307d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a35313633326536353935336266643932356664353461396237326664366231386461386264306334373631613539303333363137306232303837663736386330227d', '\x737465700a', '\x', NULL, false),
	('01a2cc64-2cbc-78f0-b23c-38a75c602b49', NULL, NULL, 1, '2026-12-31 13:57:27.019271+00', 330, 'ok', '', 'vm-vwz7o5', '\x7b22737461747573223a226f6b222c226d657373616765223a225468652073616e64626f782077617320636c6f7365642e222c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a31342c2273746172745f6d73223a3131312c2277616c6c5f6d73223a34362c226370755f6d73223a31332c227065616b5f6d656d6f72795f6279746573223a31353736393630307d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22222c226261636b656e64223a22677669736f72222c22696d616765223a2262617365407368613235363a35313633326536353935336266643932356664353461396237326664366231386461386264306334373631613539303333363137306232303837663736386330227d', '\x', '\x', NULL, false),
	('01a2cc64-2e81-7c36-82fb-b125026f7f46', '01a2cc64-2e81-79e3-8241-2b8f0b0d939c', 1, 0, '2026-12-31 13:57:27.314583+00', 217, 'cancelled', '', '', '\x7b22737461747573223a2263616e63656c6c6564222c226d657373616765223a22746865206a6f62207761732063616e63656c6c6564222c227374646f7574223a22222c22737464657272223a22222c227472756e6361746564223a66616c73652c227573616765223a7b2271756575655f6d73223a302c2273746172745f6d73223a302c2277616c6c5f6d73223a302c226370755f6d73223a302c227065616b5f6d656d6f72795f6279746573223a307d2c22636f6d70696c655f6f7574707574223a22222c2273657475705f6f7574707574223a22227d', '\x', '\x', NULL, false);
INSERT INTO public.schema_compatibility VALUES
	(true, 17);
INSERT INTO public.schema_versions VALUES
	(1, 0, true, '2026-12-31 13:57:23.258517'),
	(2, 1, true, '2026-12-31 13:57:23.271761'),
	(3, 2, true, '2026-12-31 13:57:23.332136'),
	(4, 3, true, '2026-12-31 13:57:23.43075'),
	(5, 4, true, '2026-12-31 13:57:23.442797'),
	(6, 5, true, '2026-12-31 13:57:23.446455'),
	(7, 6, true, '2026-12-31 13:57:23.458126'),
	(8, 7, true, '2026-12-31 13:57:23.523956'),
	(9, 8, true, '2026-12-31 13:57:23.53068'),
	(10, 9, true, '2026-12-31 13:57:23.552436'),
	(11, 10, true, '2026-12-31 13:57:23.554661'),
	(12, 11, true, '2026-12-31 13:57:23.558653'),
	(13, 12, true, '2026-12-31 13:57:23.560889'),
	(14, 13, true, '2026-12-31 13:57:23.569516'),
	(15, 14, true, '2026-12-31 13:57:23.599699'),
	(16, 15, true, '2026-12-31 13:57:23.658302'),
	(17, 16, true, '2026-12-31 13:57:23.688854'),
	(18, 17, true, '2026-12-31 13:57:23.702374');
INSERT INTO public.settings VALUES
	(true, 'file:///tmp/kilntest1247413416/data/bucket', '{}');
INSERT INTO public.snapshot_namespace VALUES
	(true, 'd4b19796-f513-43e1-97c4-e8d1b5b185e8');
INSERT INTO public.tallies VALUES
	('{"job_attempts/0": 1, "job_attempts/1": 11, "job_run_seconds/5": 1, "job_run_seconds/25": 3, "job_run_seconds/50": 2, "job_run_seconds/100": 3, "job_run_seconds/250": 2, "job_run_seconds/sum": 595, "job_start_seconds/1": 2, "sandboxes_total/hit": 5, "job_queue_seconds/50": 3, "job_start_seconds/10": 2, "job_start_seconds/25": 2, "job_start_seconds/50": 2, "sandboxes_total/miss": 6, "job_queue_seconds/100": 1, "job_queue_seconds/250": 1, "job_queue_seconds/sum": 3872, "job_start_seconds/100": 1, "job_start_seconds/250": 2, "job_start_seconds/sum": 488, "verdicts_total/failed": 3, "verdicts_total/passed": 2, "job_queue_seconds/1000": 6, "jobs_finished_total/ok": 8, "kills_total/wall_limit": 1, "webhook_lag_seconds/10": 1, "webhook_lag_seconds/sum": 1140, "kills_total/output_limit": 1, "webhook_lag_seconds/5000": 1, "jobs_finished_total/timeout": 1, "jobs_finished_total/cancelled": 1, "webhook_tries_total/delivered": 2, "webhook_tries_total/will_retry": 1, "jobs_finished_total/output_limit": 1, "jobs_finished_total/runtime_error": 2}');
INSERT INTO public.tenants OVERRIDING SYSTEM VALUE VALUES
	(2, 'acme', 'gvisor', '{"wall_seconds": 60}', 5, 0, false, '2026-12-31 13:57:23.90634+00', '\x9c043f23520347788d0a0c490e2c7e727ad8769873594c5884823aaf2d35475a', '{example.com}', false, 0, 0, NULL),
	(1, 'default', 'gvisor', '{}', 0, 0, true, '2026-12-31 13:57:23.271761+00', '\xb5c6418e93234de09846af864e5b6578d5fdab367f9e4cd2b1ecd644639de0ce', '{}', false, 0, 0, NULL);
INSERT INTO public.usage VALUES
	(1, '2026-12-31', 9, 3, 117, 44, 0),
	(1, '2026-12-31', 10, 8, 505, 180, 0),
	(1, '2026-12-31', 27, 1, 0, 0, 1);
INSERT INTO public.webhook_policy VALUES
	(true, '{127.0.0.1/32}');
SELECT pg_catalog.setval('public.audit_id_seq', 68, true);
SELECT pg_catalog.setval('public.blobs_id_seq', 1, true);
SELECT pg_catalog.setval('public.schema_versions_id_seq', 18, true);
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
ALTER TABLE ONLY public.e2b_sandboxes
    ADD CONSTRAINT e2b_sandboxes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.e2b_tokens
    ADD CONSTRAINT e2b_tokens_pkey PRIMARY KEY (sandbox_id, key_id);
ALTER TABLE ONLY public.gone_webhooks
    ADD CONSTRAINT gone_webhooks_pkey PRIMARY KEY (tenant_id, url_hash);
ALTER TABLE ONLY public.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (tenant_id, key_hash);
ALTER TABLE ONLY public.idempotency_keys
    ADD CONSTRAINT idempotency_keys_target_key UNIQUE (target);
ALTER TABLE ONLY public.image_names
    ADD CONSTRAINT image_names_pkey PRIMARY KEY (name, tenant_id);
ALTER TABLE ONLY public.image_objects
    ADD CONSTRAINT image_objects_pkey PRIMARY KEY (image_id, object);
ALTER TABLE ONLY public.images
    ADD CONSTRAINT images_pkey PRIMARY KEY (id);
ALTER TABLE public.jobs
    ADD CONSTRAINT jobs_kind CHECK ((kind = ANY (ARRAY['job'::text, 'sandbox'::text, 'step'::text, 'build'::text]))) NOT VALID;
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.objects
    ADD CONSTRAINT objects_key_key UNIQUE (key);
ALTER TABLE ONLY public.objects
    ADD CONSTRAINT objects_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (job_id);
ALTER TABLE ONLY public.registry_logins
    ADD CONSTRAINT registry_logins_pkey PRIMARY KEY (tenant_id, registry);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT results_pkey PRIMARY KEY (job_id);
ALTER TABLE ONLY public.retired_webhook_secrets
    ADD CONSTRAINT retired_webhook_secrets_pkey PRIMARY KEY (tenant_id, secret);
ALTER TABLE ONLY public.schema_compatibility
    ADD CONSTRAINT schema_compatibility_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.schema_versions
    ADD CONSTRAINT schema_versions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.shared_files
    ADD CONSTRAINT shared_files_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.snapshot_namespace
    ADD CONSTRAINT snapshot_namespace_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.snapshot_objects
    ADD CONSTRAINT snapshot_objects_pkey PRIMARY KEY (snapshot_id, object);
ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_pkey PRIMARY KEY (job_id);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_name_key UNIQUE (name);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.uploads
    ADD CONSTRAINT uploads_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (tenant_id, day, shard);
ALTER TABLE ONLY public.webhook_policy
    ADD CONSTRAINT webhook_policy_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX artifacts_by_age ON public.artifacts USING btree (created_at);
CREATE INDEX artifacts_by_object ON public.artifacts USING btree (object) WHERE (object IS NOT NULL);
CREATE INDEX audit_by_job ON public.audit USING btree (job_id) WHERE (job_id IS NOT NULL);
CREATE INDEX audit_by_time ON public.audit USING btree (COALESCE(tenant_id, 0), "time", id);
CREATE INDEX audit_notable ON public.audit USING btree (COALESCE(tenant_id, 0), "time", id) WHERE (kind <> ALL (ARRAY['submitted'::text, 'claimed'::text, 'sandbox'::text, 'command'::text, 'finished'::text]));
CREATE INDEX batches_by_finish ON public.batches USING btree (finished_at) WHERE (finished_at IS NOT NULL);
CREATE INDEX batches_by_tenant ON public.batches USING btree (tenant_id, id);
CREATE INDEX blobs_by_object ON public.blobs USING btree (object) WHERE (object IS NOT NULL);
CREATE INDEX blobs_by_use ON public.blobs USING btree (used_at);
CREATE INDEX deliveries_by_batch ON public.deliveries USING btree (batch_id, id) WHERE (batch_id IS NOT NULL);
CREATE INDEX deliveries_by_job ON public.deliveries USING btree (job_id) WHERE (job_id IS NOT NULL);
CREATE INDEX deliveries_by_kind ON public.deliveries USING btree (tenant_id, state, type, id);
CREATE INDEX deliveries_by_tenant ON public.deliveries USING btree (tenant_id, id);
CREATE INDEX deliveries_pending ON public.deliveries USING btree (receiver, next_at) WHERE (next_at IS NOT NULL);
CREATE INDEX deliveries_settled ON public.deliveries USING btree (wanted_at) WHERE (next_at IS NULL);
CREATE INDEX e2b_sandboxes_by_tenant ON public.e2b_sandboxes USING btree (tenant_id, id);
CREATE INDEX e2b_sandboxes_due ON public.e2b_sandboxes USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX gone_webhooks_by_age ON public.gone_webhooks USING btree (gone_at);
CREATE INDEX image_names_by_image ON public.image_names USING btree (image_id);
CREATE INDEX image_objects_by_object ON public.image_objects USING btree (object);
CREATE INDEX images_by_source ON public.images USING btree (source, digest);
CREATE INDEX images_by_use ON public.images USING btree (used_at);
CREATE INDEX incidents_by_time ON public.incidents USING btree ("time");
CREATE UNIQUE INDEX jobs_by_batch ON public.jobs USING btree (batch_id, "position") WHERE (batch_id IS NOT NULL);
CREATE INDEX jobs_by_tenant ON public.jobs USING btree (tenant_id, id);
CREATE INDEX jobs_sandboxes ON public.jobs USING btree (tenant_id, id) WHERE (kind = 'sandbox'::text);
CREATE INDEX queue_by_tenant ON public.queue USING btree (tenant_id);
CREATE INDEX queue_released ON public.queue USING btree (route) WHERE (route IS NOT NULL);
CREATE INDEX queue_waiting ON public.queue USING btree (lane, job_id) WHERE (route IS NULL);
CREATE UNIQUE INDEX results_by_batch ON public.results USING btree (batch_id, finish_order) WHERE (batch_id IS NOT NULL);
CREATE INDEX results_by_finish ON public.results USING btree (finished_at) WHERE (batch_id IS NULL);
CREATE INDEX shared_files_by_object ON public.shared_files USING btree (object);
CREATE INDEX shared_files_by_use ON public.shared_files USING btree (used_at);
CREATE INDEX snapshot_objects_by_object ON public.snapshot_objects USING btree (object);
CREATE INDEX snapshots_by_expiry ON public.snapshots USING btree (expires_at);
CREATE INDEX snapshots_by_tenant ON public.snapshots USING btree (tenant_id, id);
CREATE INDEX snapshots_of_handovers ON public.snapshots USING btree (id) WHERE handover;
CREATE INDEX steps_in_turn ON public.steps USING btree (sandbox_id, turn);
CREATE TRIGGER audit_no_early_delete BEFORE DELETE ON public.audit FOR EACH ROW EXECUTE FUNCTION public.audit_refuse_change();
CREATE TRIGGER audit_no_rewrite BEFORE UPDATE OR TRUNCATE ON public.audit FOR EACH STATEMENT EXECUTE FUNCTION public.audit_refuse_change();
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id);
ALTER TABLE ONLY public.artifacts
    ADD CONSTRAINT artifacts_object_fkey FOREIGN KEY (object) REFERENCES public.objects(digest);
ALTER TABLE ONLY public.blob_chunks
    ADD CONSTRAINT blob_chunks_blob_id_fkey FOREIGN KEY (blob_id) REFERENCES public.blobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_object_fkey FOREIGN KEY (object) REFERENCES public.objects(digest);
ALTER TABLE ONLY public.e2b_tokens
    ADD CONSTRAINT e2b_tokens_sandbox_id_fkey FOREIGN KEY (sandbox_id) REFERENCES public.e2b_sandboxes(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.image_names
    ADD CONSTRAINT image_names_image_id_fkey FOREIGN KEY (image_id) REFERENCES public.images(id);
ALTER TABLE ONLY public.image_objects
    ADD CONSTRAINT image_objects_image_id_fkey FOREIGN KEY (image_id) REFERENCES public.images(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.image_objects
    ADD CONSTRAINT image_objects_object_fkey FOREIGN KEY (object) REFERENCES public.objects(digest);
ALTER TABLE ONLY public.registry_logins
    ADD CONSTRAINT registry_logins_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id);
ALTER TABLE ONLY public.retired_webhook_secrets
    ADD CONSTRAINT retired_webhook_secrets_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id);
ALTER TABLE ONLY public.shared_files
    ADD CONSTRAINT shared_files_object_fkey FOREIGN KEY (object) REFERENCES public.objects(digest);
ALTER TABLE ONLY public.snapshot_objects
    ADD CONSTRAINT snapshot_objects_object_fkey FOREIGN KEY (object) REFERENCES public.objects(digest);
ALTER TABLE ONLY public.snapshot_objects
    ADD CONSTRAINT snapshot_objects_snapshot_id_fkey FOREIGN KEY (snapshot_id) REFERENCES public.snapshots(id) ON DELETE CASCADE;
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
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.e2b_sandboxes TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.e2b_tokens TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.gone_webhooks TO kiln;
GRANT SELECT,INSERT,DELETE ON TABLE public.idempotency_keys TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.image_names TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.image_objects TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.images TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.incidents TO kiln;
GRANT SELECT,INSERT,DELETE ON TABLE public.jobs TO kiln;
GRANT SELECT,INSERT,DELETE ON TABLE public.results TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.tenants TO kiln;
GRANT SELECT ON TABLE public.job_results TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.objects TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.queue TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.registry_logins TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.retired_webhook_secrets TO kiln;
GRANT SELECT ON TABLE public.schema_compatibility TO kiln;
GRANT SELECT ON TABLE public.schema_versions TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.settings TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.shared_files TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.snapshot_namespace TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.snapshot_objects TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.snapshots TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.steps TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.tallies TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.uploads TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.usage TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.webhook_policy TO kiln;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.workers TO kiln;
