# One machine. First: make image && infra/make-secrets.sh infra/secrets. See docs/deployment.md.
name: gridward

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  networks: [stores]

x-environment: &environment
  GRIDWARD_S3_ENDPOINT: minio:9000
  GRIDWARD_S3_TLS: "false" # the stores' network is internal to this machine
  GRIDWARD_LOG_FORMAT: json

x-gridward: &gridward
  <<: *confined
  image: ${IMAGE:-gridward:0.1.0}
  init: true
  env_file: [secrets/stores.env]
  environment: *environment
  tmpfs: [/tmp]
  stop_grace_period: 40s
  depends_on:
    migrate: {condition: service_completed_successfully}

services:
  services:
    <<: *gridward
    command: [serve, simulation, training, inference, cascade, --host=0.0.0.0, --port=7410]
    environment:
      <<: *environment
      GRIDWARD_HOME: /var/lib/gridward
      GRIDWARD_TLS_CERT_FILE: /run/secrets/certificate
      GRIDWARD_TLS_KEY_FILE: /run/secrets/key
      GRIDWARD_ACCESS_FILE: /run/secrets/access
      GRIDWARD_MONITORS: ${MONITORS:+/etc/gridward/monitors/monitors.toml}
    secrets: [certificate, key, access]
    volumes: ["spool:/var/lib/gridward", "${MONITORS:-no-monitors}:/etc/gridward/monitors:ro"]
    networks: [stores, outside]
    ports: ["${PUBLISH_ON:-127.0.0.1}:7410:7410", "127.0.0.1:7412:7412"]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/7411"]
      start_period: 60s

  worker:
    <<: *gridward
    command: [worker]
    shm_size: 4gb # Ray's object store

  migrate:
    <<: *gridward
    command: [migrate]
    restart: on-failure:10 # while MinIO starts
    depends_on:
      postgres: {condition: service_healthy}
      minio: {condition: service_started}

  postgres:
    <<: *confined
    image: ${POSTGRES_IMAGE:-postgres:17-bookworm}
    user: postgres
    env_file: [secrets/postgres.env]
    environment: {POSTGRES_USER: gridward}
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 5s
      start_period: 60s

  minio:
    <<: *confined
    image: ${MINIO_IMAGE:?set MINIO_IMAGE to an image that has minio on its path}
    user: "10001:10001"
    entrypoint: [minio, server, /data, --address=:9000]
    env_file: [secrets/minio.env]
    environment: {HOME: /tmp, MINIO_UPDATE: "off", MINIO_BROWSER: "off"}
    tmpfs: [/tmp]
    volumes: ["minio:/data"]
    depends_on:
      own-volume: {condition: service_completed_successfully}

  # A new volume takes its owner from the image that first mounts it, and would else be root's.
  own-volume:
    <<: *confined
    image: ${IMAGE:-gridward:0.1.0}
    entrypoint: [touch, /var/lib/gridward/.owned]
    restart: "no"
    volumes: ["minio:/var/lib/gridward"]

networks:
  stores: {internal: true}
  outside:

volumes: {spool: {}, no-monitors: {}, postgres: {}, minio: {}}

secrets:
  certificate: {file: secrets/services.crt}
  key: {file: secrets/services.key}
  access: {file: secrets/access.toml}
