# A server, two workers, Redis and S3-compatible storage. docs/deployment.md says what .env must hold.

x-shared: &shared
  ONNX_MEDIC_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  ONNX_MEDIC_S3_BUCKET: onnx-medic
  ONNX_MEDIC_S3_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: onnx-medic
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in .env}

x-medic: &medic
  build: .
  restart: unless-stopped
  cap_drop: [ALL]
  depends_on: [redis, s3]

services:
  server:
    <<: *medic
    # The API token and the bots' secrets reach this container only.
    env_file: .env
    environment: *shared
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]
    security_opt: ["no-new-privileges:true"]

  worker:
    <<: *medic
    command: [worker]
    environment:
      <<: *shared
      ONNX_MEDIC_SANDBOX: required
    deploy:
      replicas: 2
    healthcheck:
      disable: true
    # Docker's default profiles forbid the namespaces and the /proc mount that bubblewrap makes for each model.
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    # It needs no volume: the server sends again whatever Redis forgets.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # The master, volume and filer ports ask for no key, so they stay on the container's loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
      -master.telemetry=false
    environment:
      AWS_ACCESS_KEY_ID: onnx-medic
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY}
    volumes: ["files:/data"]

volumes:
  data:
  files:
