# From the root of the repository: docker build -f deploy/Dockerfile -t codekeeper .
FROM python:3.13-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN python -m venv /opt/codekeeper \
    && /opt/codekeeper/bin/pip install --no-cache-dir "/source[postgres,notify,posthog,telegram]"

FROM python:3.13-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home codekeeper \
    && install --directory --owner codekeeper --mode 700 /data
COPY --from=build /opt/codekeeper /opt/codekeeper
ENV PATH=/opt/codekeeper/bin:$PATH CODEKEEPER_HOME=/data
USER codekeeper
VOLUME /data
EXPOSE 8765
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8765/healthz', timeout=10)"]
CMD ["codekeeper", "serve", "--host", "0.0.0.0"]
