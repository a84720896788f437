# Waits while the test holds the client `$1` back, and fails if the test says so.
pause() {
    while [ -e "$FIXTURE/hold-$1" ]; do
        : > "$FIXTURE/holding-$1"
        sleep 0.05
    done
    if [ -e "$FIXTURE/fail-$1" ]; then
        cat "$FIXTURE/fail-$1" >&2
        exit 1
    fi
}
