from dyolo_ros.imaging.video.bitstream import PacketParser, VideoCodec


def make_nal_unit(header_byte, bit_text):
    bits = bit_text.replace(" ", "") + "1"
    bits += "0" * (-len(bits) % 8)
    return b"\0\0\1" + bytes([header_byte]) + int(bits, 2).to_bytes(len(bits) // 8, "big")


def test_frame_num_is_found_after_scaling_lists():
    """x264 never writes these lists to an SPS, but hardware encoders do."""
    high_profile = "01100100 00000000 00101000 1 010 1 1 0"
    full_list, default_list = "1" + "1" * 16, "1 000010001"  # differences of 0, and one of -8
    sps = make_nal_unit(0x67, f"{high_profile} 1 {full_list} {default_list} 000000 00101")  # 8 bits
    parser = PacketParser(VideoCodec.H264)
    assert parser.parse_packet(sps + make_nal_unit(0x65, "1 011 1 00000000")).is_keyframe
    packets = [make_nal_unit(0x41, f"1 1 1 {frame_num:08b}") for frame_num in (1, 2, 4, 5)]
    assert [parser.parse_packet(packet).follows_gap for packet in packets] == [False, False, True, False]
