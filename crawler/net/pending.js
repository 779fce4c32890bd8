// Runs before a page's own scripts, and counts the work that they have begun and not finished.
(() => {
    "use strict";

    const SHORT_TIMER_MS = 2000;

    // A page may replace any of these.
    const { setTimeout, Promise, Request, URL } = window;
    const { apply, construct } = Reflect;
    const sourceOf = Function.prototype.toString;
    const now = performance.now.bind(performance);

    const pending = new Set();
    const seen = new Set();
    let parsed = false;
    let changed = false;
    let changedAt = now();

    // Work that has been begun before may be a loop, which never ends.
    function isFirst(key) {
        const first = !seen.has(key);
        seen.add(key);
        return first;
    }

    function noteChange() {
        changed = true;
        changedAt = now();
    }

    // A proxy keeps the function's name and length, and still prints as native code.
    function wrap(owner, name, call) {
        if (owner?.[name]) {
            owner[name] = new Proxy(owner[name], { apply: call });
        }
    }

    // The page gets this promise, so that a rejection which it leaves unhandled is still reported.
    async function countPromise(promise, work) {
        pending.add(work);
        try {
            return await promise;
        } finally {
            pending.delete(work);
        }
    }

    // The page's callback is left as it is. One of ours, queued behind it, tells that it has run.
    function countCallback(queued, id, callback, queueBehind) {
        const source = typeof callback === "function" ? apply(sourceOf, callback, []) : "a string of code";
        const work = { firstCallback: isFirst(source) };
        pending.add(work);
        queued.set(id, work);
        queueBehind(() => forgetCallback(queued, id));
    }

    function forgetCallback(queued, id) {
        pending.delete(queued.get(id));
        queued.delete(id);
    }

    function watchCancel(name, queued) {
        wrap(window, name, (original, self, args) => {
            apply(original, self, args);
            forgetCallback(queued, Number(args[0]));
        });
    }

    // An interval counts until its first tick.
    function watchTimers() {
        const queued = new Map();
        for (const name of ["setTimeout", "setInterval"]) {
            wrap(window, name, (original, self, args) => {
                const id = apply(original, self, args);
                const delay = args[1] | 0;
                if (delay <= SHORT_TIMER_MS) {
                    countCallback(queued, id, args[0], done => setTimeout(done, delay));
                }
                return id;
            });
        }
        watchCancel("clearTimeout", queued);
        watchCancel("clearInterval", queued);
    }

    function watchScheduler(name, cancelName) {
        const queued = new Map();
        wrap(window, name, (original, self, args) => {
            const id = apply(original, self, args);
            countCallback(queued, id, args[0], done => apply(original, self, [done, args[1]]));
            return id;
        });
        watchCancel(cancelName, queued);
    }

    function requestTo(target) {
        try {
            const url = new URL(target instanceof Request ? target.url : target, document.baseURI);
            return isFirst(url.origin + url.pathname) ? { firstRequest: url.href } : {};
        } catch {
            return {}; // the browser reports a bad URL in its own way
        }
    }

    function watchFetch() {
        wrap(window, "fetch", (original, self, args) => {
            const response = apply(original, self, args);
            return countPromise(response, requestTo(args[0]));
        });
    }

    function watchXhr() {
        const requests = new WeakMap();
        wrap(XMLHttpRequest.prototype, "open", (original, xhr, args) => {
            const earlier = requests.get(xhr);
            apply(original, xhr, args);
            pending.delete(earlier); // which is dropped without an event
            requests.set(xhr, requestTo(args[1]));
        });
        wrap(XMLHttpRequest.prototype, "send", (original, xhr, args) => {
            const work = requests.get(xhr) ?? {};
            apply(original, xhr, args);
            if (xhr.readyState === xhr.OPENED) {
                pending.add(work);
                xhr.addEventListener("loadend", () => {
                    // A handler may have sent the next request already.
                    if (xhr.readyState !== xhr.OPENED) {
                        pending.delete(work);
                    }
                });
            }
        });
    }

    function watchPromises(owner, names) {
        for (const name of names) {
            wrap(owner, name, (original, self, args) => countPromise(apply(original, self, args), {}));
        }
    }

    // Nobody may be listening at the other end, so a message counts as a change and not as pending.
    function watchMessages() {
        wrap(MessagePort.prototype, "postMessage", (original, port, args) => {
            apply(original, port, args);
            noteChange();
        });
        addEventListener("message", noteChange);
    }

    // What a worker does cannot be seen from here, so it is pending from its start, or a message, until it answers.
    function watchWorkers() {
        wrap(Worker.prototype, "postMessage", (original, worker, args) => {
            apply(original, worker, args);
            pending.add(worker);
        });
        wrap(Worker.prototype, "terminate", (original, worker, args) => {
            apply(original, worker, args);
            pending.delete(worker);
        });
        window.Worker = new Proxy(Worker, {
            construct(original, args, subclass) {
                const worker = construct(original, args, subclass);
                pending.add(worker);
                worker.addEventListener("message", () => pending.delete(worker));
                worker.addEventListener("error", () => pending.delete(worker));
                return worker;
            },
        });
    }

    async function activity() {
        await new Promise(resolve => setTimeout(resolve)); // lets the tasks that are due run first
        const work = [...pending];
        const report = {
            parsed: parsed || document.readyState === "complete",
            has_links: document.links.length > 0,
            busy: changed || work.length > 0,
            unchanged_seconds: (now() - changedAt) / 1000,
            first_callback: work.some(each => each.firstCallback),
            first_requests: work.map(each => each.firstRequest).filter(url => url),
        };
        changed = false;
        return report;
    }

    watchTimers();
    watchScheduler("requestAnimationFrame", "cancelAnimationFrame");
    watchScheduler("requestIdleCallback", "cancelIdleCallback");
    watchFetch();
    watchXhr();
    watchPromises(Response.prototype, ["arrayBuffer", "blob", "bytes", "formData", "json", "text"]);
    watchPromises(ReadableStreamDefaultReader.prototype, ["read"]);
    watchMessages();
    watchWorkers();
    new MutationObserver(noteChange).observe(document, {
        childList: true,
        subtree: true,
        attributeFilter: ["href", "content", "rel"],
    });
    // This comes after deferred and module scripts, which readyState does not wait for.
    addEventListener("DOMContentLoaded", () => { parsed = true; }, { capture: true });
    Object.defineProperty(window, "__crawlerActivity", { value: activity });
})();
