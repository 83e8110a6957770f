// llama.cpp with its default settings, for on_llama.py. ctypes cannot follow its changing structs.
#include <llama.h>

struct llama_context *open_model(const char *kernels, const char *file, int threads) {
    if (!ggml_backend_reg_count()) ggml_backend_load_all_from_path(kernels);
    struct llama_model *model = llama_model_load_from_file(file, llama_model_default_params());
    struct llama_context_params settings = llama_context_default_params();
    settings.n_threads = settings.n_threads_batch = threads;
    return model ? llama_init_from_model(model, settings) : NULL;
}

void forget(struct llama_context *context) {
    llama_memory_clear(llama_get_memory(context), false);
}

int vocabulary_size(struct llama_context *context) {
    return llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
}

// Reads the tokens, and returns the likeliest next one, or -1.
int next_token(struct llama_context *context, llama_token *tokens, int count) {
    if (llama_decode(context, llama_batch_get_one(tokens, count))) return -1;
    const float *logits = llama_get_logits_ith(context, -1);
    int best = 0;
    for (int token = vocabulary_size(context) - 1; token > 0; token--)
        if (logits[token] > logits[best]) best = token;
    return best;
}
