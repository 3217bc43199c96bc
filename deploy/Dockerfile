# One image for every service. From the top of the checkout: docker build -f deploy/Dockerfile -t tailrace:0.1.0 .
ARG PYTHON=3.11

FROM node:22-bookworm-slim AS console
WORKDIR /console
COPY gateway/console ./
RUN npm ci && npm run build -- --outDir built

FROM python:${PYTHON}-slim-bookworm AS build
ARG EXTRAS=--all-extras
ENV UV_PROJECT_ENVIRONMENT=/opt/tailrace UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
RUN uv sync --locked --no-dev --no-install-project ${EXTRAS}
COPY gateway gateway
COPY libs libs
COPY services services
COPY --from=console /console/built gateway/tailrace_gateway/static
RUN uv sync --locked --no-dev --no-editable ${EXTRAS}

FROM python:${PYTHON}-slim-bookworm
# tini reaps what shell jobs and plugins leave behind. The base image comes without bytecode.
RUN apt-get update \
    && apt-get install -y --no-install-recommends tini \
    && rm -r /var/lib/apt/lists/* \
    && python -m compileall -q -x 'site-packages|/tests?/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && groupadd --gid 10001 tailrace \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/tailrace tailrace \
    && install -d -o tailrace -g tailrace /var/lib/tailrace /var/lib/tailrace/files /opt/packages
COPY --from=build /opt/tailrace /opt/tailrace
ENV PATH=/opt/tailrace/bin:$PATH \
    TAILRACE_HOST=0.0.0.0 \
    TAILRACE_DATA_DIR=/var/lib/tailrace \
    TAILRACE_SANDBOX__PACKAGES_DIR=/opt/packages
USER 10001:10001
WORKDIR /var/lib/tailrace
EXPOSE 8080
ENTRYPOINT ["tini", "--", "tailrace"]
CMD ["serve"]
