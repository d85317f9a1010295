FROM python:3.14-slim
COPY pyproject.toml README.md LICENSE /src/
COPY plugin /src/plugin
RUN pip install --no-cache-dir "/src[demo]" && useradd --create-home analyst \
    && install -d -o analyst -m 700 /home/analyst/.cache
USER analyst
ENV NUMBA_CACHE_DIR=/home/analyst/.cache/numba
WORKDIR /data
ENTRYPOINT ["cliquescope"]
