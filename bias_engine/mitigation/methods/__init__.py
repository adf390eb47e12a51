"""The methods, each declared beside its code. All are imported to list them, so none imports torch."""
