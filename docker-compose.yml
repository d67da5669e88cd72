# docker compose up -d --build
# docker compose run --rm cli crawl https://example.org
# docker compose run --rm -T cli export > pages.jsonl
name: crawler-cluster

x-settings: &settings
  CRAWLER_DATABASE_URL: postgresql://crawler:${POSTGRES_PASSWORD:-crawler}@postgres:5432/crawler
  CRAWLER_REDIS_URL: redis://redis:6379/0
  CRAWLER_STORE_URL: /store
  CRAWLER_DATA: /data

x-crawler: &crawler
  # The fetch service builds this image for all, so that none can run older code.
  image: crawler-cluster:local
  pull_policy: never
  init: true
  environment: *settings
  volumes:
    - store:/store
  # Longer than a request may take, so that a worker can finish what it holds.
  stop_grace_period: 45s
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

# So that starting any one service builds the image.
x-after-fetch: &after-fetch
  postgres: {condition: service_healthy}
  redis: {condition: service_healthy}
  fetch: {condition: service_started}

x-worker: &worker
  <<: *crawler
  restart: unless-stopped
  healthcheck:
    test: ["CMD-SHELL", "celery -A crawler inspect ping --timeout 10 --destination celery@$$HOSTNAME"]
    interval: 30s
    timeout: 20s
    start_period: 60s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    # Every worker process has connections of its own.
    command: postgres -c max_connections=200
    shm_size: 256mb
    environment:
      POSTGRES_USER: crawler
      POSTGRES_DB: crawler
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-crawler}
    volumes:
      - postgres:/var/lib/postgresql/data
    stop_grace_period: 45s
    healthcheck:
      # Over TCP, because a first start runs a short-lived server on the socket alone.
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "crawler"]
      interval: 5s
      timeout: 5s
      start_period: 60s

  redis:
    image: redis:7
    restart: unless-stopped
    volumes:
      - redis:/data
    stop_grace_period: 45s
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s
      timeout: 5s
      start_period: 60s

  fetch:
    <<: *worker
    build: .
    command: celery -A crawler worker -Q fetch --autoscale=4,1

  parse:
    <<: *worker
    command: celery -A crawler worker -Q parse
    depends_on: *after-fetch

  flower:
    <<: *crawler
    restart: unless-stopped
    # Every interface of the container; the host publishes it on loopback alone.
    command: celery -A crawler flower --address=0.0.0.0 --port=5555 --purge_offline_workers=300
    environment:
      <<: *settings
      FLOWER_BASIC_AUTH:
    ports:
      - "127.0.0.1:${FLOWER_PORT:-5555}:5555"
    depends_on: *after-fetch
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:5555/healthcheck')"]
      interval: 30s
      timeout: 10s
      start_period: 60s

  cli:
    <<: *crawler
    profiles: [cli]
    entrypoint: [crawler]
    command: [--help]
    depends_on:
      fetch: {condition: service_healthy}
      parse: {condition: service_healthy}

volumes:
  postgres:
  redis:
  store:
