#include "store/bucket.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/libcurl.h"
#include "base/text.h"

#define ATTEMPTS 3
#define RETRY_MS 200
#define CONNECT_MAX_S 5L
#define STALL_MAX_S 20L
#define COMPLAINT_MAX (64 * KIB)
#define PATH_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._/"

struct bucket {
	char *url; /* without a last slash */
	char *key_id;
	char *secret;
	char *token_header; /* may be NULL */
	char *signing;
};

struct transfer {
	const char *method;
	const char *key;
	const struct buffer *sent; /* may be NULL */
	struct buffer *received;
	size_t max;
};

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return text_is_empty(value) ? NULL : value;
}

static bool names_a_bucket(const char *url)
{
	const char *authority = text_after(url, "https://") ?: text_after(url, "http://");
	const char *path = authority ? authority + strcspn(authority, "/?#@ ") : NULL;

	return path && path > authority && path[0] == '/' && path[1] && !strstr(path, "//") &&
	       !path[strspn(path, PATH_CHARACTERS)];
}

struct bucket *bucket_open(const char *url, struct error *err)
{
	const char *key_id = variable("AWS_ACCESS_KEY_ID"), *secret = variable("AWS_SECRET_ACCESS_KEY");
	const char *token = variable("AWS_SESSION_TOKEN");

	if (!names_a_bucket(url)) {
		error_fill(err, ERROR_INVALID, "--storage takes http[s]://HOST[:PORT]/BUCKET[/PREFIX]");
		return NULL;
	}
	if (!key_id || !secret) {
		error_fill(err, ERROR_INVALID, "--storage needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
		return NULL;
	}
	libcurl()->global_init(CURL_GLOBAL_DEFAULT);

	struct bucket *bucket = xnew(struct bucket);
	*bucket = (struct bucket){
		.url = xstrndup(url, strlen(url) - text_ends_with(url, "/")),
		.key_id = xstrdup(key_id),
		.secret = xstrdup(secret),
		.token_header = token ? xasprintf("x-amz-security-token: %s", token) : NULL,
		.signing = xasprintf("aws:amz:%s:s3", variable("AWS_REGION") ?: "us-east-1"),
	};
	return bucket;
}

void bucket_close(struct bucket *bucket)
{
	free(bucket->url);
	free(bucket->key_id);
	free(bucket->secret);
	free(bucket->token_header);
	free(bucket->signing);
	free(bucket);
}

static size_t receive(char *data, size_t one, size_t size, void *state)
{
	const struct transfer *transfer = state;

	if (transfer->received->size + size > MAX(transfer->max, COMPLAINT_MAX))
		return 0;
	buffer_add(transfer->received, data, size);
	return size;
}

/* S3 wants the body's hash in a header, which libcurl adds by itself only from version 8. */
static struct curl_slist *make_headers(const struct bucket *bucket, const struct buffer *sent)
{
	char digest[SHA256_HEX_SIZE];

	sha256_hex(sent ? buffer_text(sent) : "", sent ? sent->size : 0, digest);

	auto_free char *digest_header = xasprintf("x-amz-content-sha256: %s", digest);
	struct curl_slist *headers = libcurl()->slist_append(NULL, digest_header);
	if (sent)
		headers = libcurl()->slist_append(headers, "Content-Type: application/octet-stream");
	return bucket->token_header ? libcurl()->slist_append(headers, bucket->token_header) : headers;
}

/* Returns the status of the reply. */
static long attempt(const struct bucket *bucket, struct transfer *transfer, struct error *err)
{
	auto_free char *url = xasprintf("%s/%s", bucket->url, transfer->key);
	CLEANUP(libcurl_free_listp) struct curl_slist *headers = make_headers(bucket, transfer->sent);
	char failure[CURL_ERROR_SIZE] = "";
	CLEANUP(libcurl_free_easyp) CURL *easy = libcurl()->easy_init();
	long status = 0;

	buffer_truncate(transfer->received, 0);
	curl_easy_setopt(easy, CURLOPT_URL, url);
	curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, transfer->method);
	curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, bucket->signing);
	curl_easy_setopt(easy, CURLOPT_USERNAME, bucket->key_id);
	curl_easy_setopt(easy, CURLOPT_PASSWORD, bucket->secret);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, failure);
	curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_MAX_S);
	curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, (long)KIB);
	curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, STALL_MAX_S);
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	if (transfer->sent) {
		curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->sent->size);
		curl_easy_setopt(easy, CURLOPT_POSTFIELDS, buffer_text(transfer->sent));
	}

	CURLcode result = libcurl()->easy_perform(easy);
	if (result != CURLE_OK)
		return error_set(err, ERROR_UNAVAILABLE, "the storage is unavailable: %s",
		                 *failure ? failure : libcurl()->easy_strerror(result));
	curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

static int report_refusal(const struct transfer *transfer, long status, struct error *err)
{
	const char *tag = strstr(buffer_text(transfer->received), "<Code>");
	const char *code = tag ? text_after(tag, "<Code>") : "no reason";

	return error_set(err, ERROR_UNAVAILABLE, "the storage refused %s %s with %ld (%.*s)", transfer->method,
	                 transfer->key, status, (int)MIN(strcspn(code, "<"), 60), code);
}

static int carry_out(const struct bucket *bucket, struct transfer transfer, struct error *err)
{
	auto_buffer ignored = {0};

	transfer.received = transfer.received ?: &ignored;
	for (int count = 1;; count++) {
		long status = attempt(bucket, &transfer, err);

		if (status / 100 == 2 || (status == 404 && text_equal(transfer.method, "DELETE")))
			return 0;
		if (status > 0)
			report_refusal(&transfer, status, err);
		if (count == ATTEMPTS || (status > 0 && status < 500 && status != 429))
			return -1;
		clock_sleep_ms((int64_t)count * RETRY_MS);
	}
}

int bucket_put(const struct bucket *bucket, const char *key, const struct buffer *data, struct error *err)
{
	return carry_out(bucket, (struct transfer){"PUT", key, data}, err);
}

int bucket_get(const struct bucket *bucket, const char *key, struct buffer *data, size_t max, struct error *err)
{
	return carry_out(bucket, (struct transfer){"GET", key, NULL, data, max}, err);
}

int bucket_delete(const struct bucket *bucket, const char *key, struct error *err)
{
	return carry_out(bucket, (struct transfer){"DELETE", key}, err);
}
