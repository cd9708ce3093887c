import logging

from dyolo_ros.commands.entry_point import configure_logger


def test_only_warnings_and_errors_have_level_prefix(capsys):
    configure_logger("dyolo_ros")
    logger = logging.getLogger("dyolo_ros.bags")
    for level in (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR):
        logger.log(level, "level %d", level)
    assert capsys.readouterr() == ("", "level 20\nwarning: level 30\nerror: level 40\n")
