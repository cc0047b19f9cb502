"""Reading captures: decoding them in the topology's names, and the Wireshark dissector."""
