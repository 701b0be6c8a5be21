"""Published language models, from their Hugging Face `config.json`."""
