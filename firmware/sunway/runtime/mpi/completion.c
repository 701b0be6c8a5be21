/* The calls that start, test, await and free requests. */
#include "internal.h"

static struct table requests = {__MPI_REQUESTS, "request"};

MPI_Request keep_request(struct request *request)
{
    request->data.type->references++;
    return add_handle(&requests, request);
}

static void free_request(MPI_Request *handle)
{
    struct request *request = drop_handle(&requests, handle);
    if (request->is_active && !request->is_done)
        return detach(request);
    release_type(request->data.type);
    free(request);
}

static struct request *active(MPI_Request handle)
{
    struct request *request = handle ? look_up(&requests, handle) : NULL;
    return request && request->is_active ? request : NULL;
}

static void wait_for(MPI_Request *handle, MPI_Status *status)
{
    struct request *request = active(*handle);
    if (!request) {
        if (status)
            *status = (MPI_Status){MPI_ANY_SOURCE, MPI_ANY_TAG};
        return;
    }
    finish(request, status);
    request->is_active = false;
    if (!request->is_persistent)
        free_request(handle);
}

static bool complete_all(int count, MPI_Request *handles, MPI_Status *statuses, bool waits)
{
    poll_mail();
    for (int n = 0; n < count && !waits; n++) {
        struct request *request = active(handles[n]);
        if (request && !request->is_done)
            return false;
    }
    for (int n = 0; n < count; n++)
        wait_for(&handles[n], statuses ? &statuses[n] : NULL);
    return true;
}

/* How many it completed, up to `most`, or MPI_UNDEFINED if none is active. */
static int complete_some(int count, MPI_Request *handles, int most, int *which,
                         MPI_Status *statuses, bool waits)
{
    for (poll_mail();; await_mail()) {
        int done = 0;
        bool is_any_active = false;
        for (int n = 0; n < count && done < most; n++) {
            struct request *request = active(handles[n]);
            is_any_active |= request != NULL;
            if (request && request->is_done) {
                wait_for(&handles[n], statuses ? &statuses[done] : NULL);
                which[done++] = n;
            }
        }
        if (!is_any_active)
            return MPI_UNDEFINED;
        if (done || !waits)
            return done;
    }
}

static bool complete_any(int count, MPI_Request *handles, int *which, MPI_Status *status,
                         bool waits)
{
    *which = MPI_UNDEFINED;
    int done = complete_some(count, handles, 1, which, status, waits);
    if (done == MPI_UNDEFINED)
        wait_for(&(MPI_Request){MPI_REQUEST_NULL}, status);
    return done;
}

static int start_all(int count, MPI_Request *handles)
{
    for (int n = 0; n < count; n++) {
        struct request *request = look_up(&requests, handles[n]);
        REQUIRE(!request->is_active, "the request is active already");
        start(request);
    }
    poll_mail();
    return MPI_SUCCESS;
}

int MPI_Start(MPI_Request *request)
{
    ENTER();
    return start_all(1, request);
}

int MPI_Startall(int count, MPI_Request *handles)
{
    ENTER();
    return start_all(count, handles);
}

int MPI_Request_free(MPI_Request *request)
{
    ENTER();
    free_request(request);
    return MPI_SUCCESS;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    ENTER();
    wait_for(request, status);
    return MPI_SUCCESS;
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    ENTER();
    *flag = complete_all(1, request, status, false);
    return MPI_SUCCESS;
}

int MPI_Waitall(int count, MPI_Request *handles, MPI_Status *statuses)
{
    ENTER();
    complete_all(count, handles, statuses, true);
    return MPI_SUCCESS;
}

int MPI_Testall(int count, MPI_Request *handles, int *flag, MPI_Status *statuses)
{
    ENTER();
    *flag = complete_all(count, handles, statuses, false);
    return MPI_SUCCESS;
}

int MPI_Waitany(int count, MPI_Request *handles, int *which, MPI_Status *status)
{
    ENTER();
    complete_any(count, handles, which, status, true);
    return MPI_SUCCESS;
}

int MPI_Testany(int count, MPI_Request *handles, int *which, int *flag, MPI_Status *status)
{
    ENTER();
    *flag = complete_any(count, handles, which, status, false);
    return MPI_SUCCESS;
}

int MPI_Waitsome(int count, MPI_Request *handles, int *done, int *which, MPI_Status *statuses)
{
    ENTER();
    *done = complete_some(count, handles, count, which, statuses, true);
    return MPI_SUCCESS;
}

int MPI_Testsome(int count, MPI_Request *handles, int *done, int *which, MPI_Status *statuses)
{
    ENTER();
    *done = complete_some(count, handles, count, which, statuses, false);
    return MPI_SUCCESS;
}
