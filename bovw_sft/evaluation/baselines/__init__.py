"""What the paper measures its method against, and how. These take arrays; `bovw_sft.experiments` runs them."""
