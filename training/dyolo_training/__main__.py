"""`python -m dyolo_training`, which is how torchrun starts `dyolo-train`."""

from dyolo_training.commands.main import main

if __name__ == "__main__":
    main()
