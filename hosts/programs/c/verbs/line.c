/* A context's socket to the agent, and the thread that reads it. */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "objects.h"

struct message {
    struct message_header header;
    union {
        struct welcome_fields welcome;
        struct completion_fields completion;
        char text[1024]; /* all of the body, cut to fit */
    };
};

/* The agent learns that a program has ended when its socket closes, so no child may keep it open. */

static LIST_HEAD(, context) open_contexts;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t watching_forks = PTHREAD_ONCE_INIT;

static void lock_list(void)
{
    pthread_mutex_lock(&list_lock);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&list_lock);
}

static void disown_contexts(void)
{
    struct context *context;
    LIST_FOREACH(context, &open_contexts, link) {
        close(context->socket);
        context->socket = -1;
        context->is_lost = context->is_inherited = true;
        pthread_mutex_init(&context->lock, NULL); /* its holder is not in this process */
    }
    unlock_list();
}

static void watch_forks(void)
{
    pthread_atfork(lock_list, unlock_list, disown_contexts);
}

/* Reading */

static bool read_exactly(int socket, void *buffer, size_t size)
{
    for (size_t have = 0; have < size;) {
        ssize_t got = recv(socket, (char *)buffer + have, size - have, 0);
        if (got > 0)
            have += got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

static bool read_message(int socket, struct message *message)
{
    memset(message, 0, sizeof *message);
    if (!read_exactly(socket, &message->header, sizeof message->header))
        return false;
    size_t length = message->header.length;
    size_t kept = length < sizeof message->text ? length : sizeof message->text - 1;
    bool is_whole = read_exactly(socket, message->text, kept);
    for (char spare; is_whole && kept < length; kept++)
        is_whole = read_exactly(socket, &spare, 1);
    return is_whole;
}

static void say_why_lost(const struct message *last)
{
    if (last->header.kind == KIND_REFUSED)
        say("the agent refused this program: %s.", last->text);
    else
        say("the line to this host's agent has closed.");
}

static void *read_messages(void *argument)
{
    struct context *context = argument;
    struct message message;
    while (read_message(context->socket, &message) && message.header.kind != KIND_REFUSED) {
        lock(&context->verbs.context);
        if (message.header.kind == KIND_COMPLETION)
            on_completion(context, &message.completion, message.text + sizeof message.completion);
        else if (message.header.kind == KIND_SYNCED)
            context->syncs_answered++;
        pthread_cond_broadcast(&context->news);
        unlock(context);
    }

    lock(&context->verbs.context);
    if (!context->is_lost) { /* or else the program is closing it */
        context->is_lost = true;
        say_why_lost(&message);
        for (uint32_t nth = 0; nth < context->qps_made; nth++)
            if (context->qps[nth])
                enter_error_state(context->qps[nth]);
        events_add(&context->async_events, IBV_EVENT_DEVICE_FATAL, NULL);
    }
    pthread_cond_broadcast(&context->news);
    unlock(context);
    return NULL;
}

/* Sending. The agent never waits for a program, so it is safe to wait for the agent with the lock held. */

static bool send_all(int socket, struct msghdr message)
{
    while (message.msg_iovlen) {
        ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno == EINTR)
            continue;
        if (sent < 0)
            return false;
        message.msg_controllen = 0;
        while (message.msg_iovlen && (size_t)sent >= message.msg_iov->iov_len) {
            sent -= message.msg_iov->iov_len;
            message.msg_iov++;
            message.msg_iovlen--;
        }
        if (sent) {
            message.msg_iov->iov_base = (char *)message.msg_iov->iov_base + sent;
            message.msg_iov->iov_len -= sent;
        }
    }
    return true;
}

/* If it fails, the reader finds the line closed, and fails every request. */
void line_send(struct context *context, enum kind kind, const void *fields, size_t size,
               const struct iovec *tail, int tail_count)
{
    struct message_header header = {.kind = kind, .length = size};
    struct iovec parts[2 + MAX_PIECES] = {{&header, sizeof header}, {(void *)fields, size}};
    for (int nth = 0; nth < tail_count; nth++) {
        parts[2 + nth] = tail[nth];
        header.length += tail[nth].iov_len;
    }
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2 + tail_count};
    if (context->is_lost || send_all(context->socket, message))
        return;
    if (errno == EFAULT)
        say("a write's memory was freed while it was registered.");
    shutdown(context->socket, SHUT_WR);
}

/* Wait until all that was sent has taken effect. Other threads may take the lock meanwhile. */
int line_sync(struct context *context)
{
    uint64_t ticket = ++context->syncs_sent;
    line_send(context, KIND_SYNC, NULL, 0, NULL, 0);
    while (context->syncs_answered < ticket && !context->is_lost)
        pthread_cond_wait(&context->news, &context->lock);
    return context->is_lost ? (errno = EIO) : 0;
}

/* Opening and closing */

static int connect_to_agent(int socket)
{
    const char *place = getenv("MRCLAB_AGENT"); /* "@name", an abstract socket */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!place || place[0] != '@' || strlen(place) > sizeof address.sun_path)
        return refuse(ENODEV, "this program is not on a host of a Mininet lab.");
    memcpy(address.sun_path + 1, place + 1, strlen(place) - 1);
    if (connect(socket, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + strlen(place)))
        return refuse(ENODEV, "no agent answers on this host: %m. Run it on a host that has one.");
    return 0;
}

/* The agent places what arrives through the descriptor that goes with this. */
static int say_hello(int socket)
{
    int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
    if (memory < 0)
        return refuse(errno, "cannot open /proc/self/mem, through which packets are placed: %m.");
    char *program = getenv("MRCLAB_PROGRAM");
    size_t name_bytes = program ? strlen(program) : 0;
    struct hello_fields hello = {.version = VERSION};
    struct message_header header = {.kind = KIND_HELLO, .length = sizeof hello + name_bytes};
    struct iovec parts[] = {{&header, sizeof header}, {&hello, sizeof hello}, {program, name_bytes}};
    union {
        char bytes[CMSG_SPACE(sizeof memory)];
        struct cmsghdr header;
    } control = {{0}};
    control.header.cmsg_len = CMSG_LEN(sizeof memory);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &memory, sizeof memory);
    struct msghdr message = {
        .msg_iov = parts, .msg_iovlen = 3, .msg_control = &control, .msg_controllen = sizeof control};
    int error = send_all(socket, message) ? 0 : refuse(errno, "cannot greet the agent: %m.");
    close(memory);
    return error;
}

static int await_welcome(struct context *context)
{
    struct message message;
    if (!read_message(context->socket, &message) || message.header.kind != KIND_WELCOME) {
        say_why_lost(&message);
        return EIO;
    }
    context->welcome = message.welcome;
    return 0;
}

/* Signals are for the program's own threads. */
static int start_reader(struct context *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&context->reader, NULL, read_messages, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

int line_open(struct context *context)
{
    pthread_once(&watching_forks, watch_forks);
    lock_list();
    context->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int error = context->socket < 0 ? errno : connect_to_agent(context->socket);
    if (!error)
        error = say_hello(context->socket);
    if (!error)
        error = await_welcome(context);
    if (!error)
        error = start_reader(context);
    if (error)
        close(context->socket);
    else
        LIST_INSERT_HEAD(&open_contexts, context, link);
    unlock_list();
    return error;
}

/* The agent closes its end once it has forgotten the program's memory. That ends the reader. */
void line_close(struct context *context)
{
    if (!context->is_inherited) {
        lock(&context->verbs.context);
        context->is_lost = true;
        shutdown(context->socket, SHUT_WR);
        unlock(context);
        pthread_join(context->reader, NULL);
    }
    lock_list();
    LIST_REMOVE(context, link);
    close(context->socket);
    unlock_list();
}
