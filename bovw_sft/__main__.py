"""`python -m bovw_sft` is the `bovw-sft` command."""

from bovw_sft.cli import main

if __name__ == "__main__":
    main()
