"""The functions that programs call, over the layers below."""
