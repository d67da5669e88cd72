FROM python:3.13-slim AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
# Dependencies first, so that a change to the code reuses their layer.
COPY requirements-s3.txt ./
RUN python -m venv /opt/venv && /opt/venv/bin/pip install -r requirements-s3.txt
COPY pyproject.toml README.md LICENSE ./
COPY crawler crawler
RUN /opt/venv/bin/pip install --no-deps .

FROM python:3.13-slim AS base
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home crawler && install -d -o crawler -g crawler /data /store
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 CRAWLER_DATA=/data
USER 10001
WORKDIR /data
CMD ["crawler", "--help"]

FROM base AS render
USER root
COPY requirements-browser.txt /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends chromium && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir -r /tmp/requirements-browser.txt
USER 10001

# Last, so that it is the default.
FROM base AS crawler
