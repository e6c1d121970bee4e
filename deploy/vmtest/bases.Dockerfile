# Stand-ins for the base images of docker-compose.yml, made from Debian's packages.
# Each does what kiln needs of the official image. build-images.sh makes the first.

FROM localhost/debian AS go
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates
# build-images.sh mounts the host's Go there.
ENV PATH=/usr/local/go/bin:$PATH GOPATH=/go

FROM localhost/debian AS redis
RUN apt-get update && apt-get install --yes --no-install-recommends redis-server && rm -rf /var/lib/apt/lists/*
WORKDIR /data

FROM localhost/debian AS postgres
RUN mkdir /etc/postgresql-common && echo create_main_cluster = false >/etc/postgresql-common/createcluster.conf
RUN apt-get update && apt-get install --yes --no-install-recommends postgresql && rm -rf /var/lib/apt/lists/*
RUN install -d -m 700 -o postgres /var/lib/postgresql/data
COPY start-postgres.sh /usr/local/bin/
ENV PATH=/usr/lib/postgresql/17/bin:$PATH
USER postgres
STOPSIGNAL SIGINT
ENTRYPOINT ["start-postgres.sh"]
